"""Local filters. They use only the array API, so slides run them on NumPy arrays and images on JAX's.

Each takes values with a halo, and returns them without it.
"""

import math
from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

Values = Float[Any, "..."]

_MOST_SHIFTS, _LONGEST_BAND, _BLOCK = 16, 256, 64


def trim(values: Any, halo: int | Sequence[int], axes: int) -> Any:
    """The values without this halo on their last `axes` axes."""
    return values[(..., *(slice(reach, -reach or None) for reach in np.broadcast_to(halo, axes)))]


def gaussian_taps(reach: int, std: float) -> Float[np.ndarray, " taps"]:
    """A Gaussian's weights at -`reach` to `reach`, summing to one."""
    weights = np.exp(-np.square(np.arange(-reach, reach + 1) / std) / 2)
    return weights / weights.sum()


def correlate(values: Values, taps: Sequence[Float[Any, " _"] | None]) -> Values:
    """A separable filter with these taps, or None for no filter, along each of the last axes."""
    for axis, weights in enumerate(taps, values.ndim - len(taps)):
        if weights is not None:
            filtered = _by_shifts if len(weights) <= _MOST_SHIFTS else _by_products
            values = filtered(values, weights.astype(values.dtype), axis)
    return values


def _by_shifts(values: Values, taps: Float[Any, " taps"], axis: int) -> Values:
    size = values.shape[axis] - len(taps) + 1
    return reduce(
        add, (taps[i] * values[(slice(None),) * axis + (slice(i, i + size),)] for i in range(len(taps)))
    )


def _by_products(values: Values, taps: Float[Any, " taps"], axis: int) -> Values:
    """As a product with a banded matrix, a block of a long axis at a time."""
    (*before, length), after = values.shape[: axis + 1], values.shape[axis + 1 :]
    size = length - len(taps) + 1
    block = size if size <= _LONGEST_BAND else _BLOCK
    lag = np.arange(block + len(taps) - 1) - np.arange(block)[:, None]
    band = taps[lag.clip(0, len(taps) - 1)] * ((lag >= 0) & (lag < len(taps)))
    if block < size:
        values = values.take(np.add.outer(range(0, size, block), lag[0]).clip(max=length - 1), axis)
    lines = values.reshape(-1, len(band.T), math.prod(after))
    filtered = (band @ lines if after else lines[..., 0] @ band.T).reshape(*before, -1, *after)
    return filtered[(slice(None),) * axis + (slice(size),)]


def leave_one_out_mean(
    values: Values, observed: Bool[Any, "..."], bandwidths: Sequence[Any], halo: Sequence[int]
) -> Values:
    """A Gaussian-weighted mean of the other observed points; NaN where none is near.

    `bandwidths` are the Gaussian's standard deviations along each axis, and it is cut off at the `halo`.
    """
    xp, axes = values.__array_namespace__(), values.ndim
    own = xp.stack([xp.where(observed, values, 0), observed.astype(values.dtype)])
    others = xp.zeros_like(own)
    # The centre's weight is left out axis by axis: subtracting it afterwards would cancel badly.
    for axis, (bandwidth, reach) in enumerate(zip(bandwidths, halo, strict=True)):
        lag, margin = np.arange(-reach, reach + 1), [reach * (n == axis) for n in range(axes)]
        taps = xp.exp(-xp.square(lag / bandwidth) / 2) * (lag != 0)
        spread = correlate(others + own, [taps if cut else None for cut in margin])
        others, own = spread + trim(others, margin, axes), trim(own, margin, axes)
    near = others[1] > 1e-9
    return xp.where(near, others[0] / xp.where(near, others[1], 1), np.nan)


def neighbours(values: Values, radius: int) -> list[Values]:
    """Shifted copies, one for each neighbour within `radius` along every axis, without the point itself."""
    shape = np.subtract(values.shape, 2 * radius)
    offsets = [offset for offset in np.ndindex((2 * radius + 1,) * values.ndim) if set(offset) != {radius}]
    return [values[tuple(map(slice, offset, shape + offset, strict=True))] for offset in offsets]


def neighbour_median(values: Values, radius: int) -> Values:
    """The median of the neighbours that are not NaN; infinite where there is none."""
    xp, around = values.__array_namespace__(), neighbours(values, radius)
    stack = xp.stack(around)
    # Counting who lies below whom vectorises, and XLA's sort does not. NaN never compares true.
    rank = reduce(add, ((other <= stack).astype(np.float32) for other in around))
    half = xp.maximum(rank.max(0), 1) / 2  # so that NaN, of rank 0, is never chosen
    lower, upper = (xp.where(past, stack, np.inf).min(0) for past in (rank >= half, rank > half))
    return (lower + upper) / 2
