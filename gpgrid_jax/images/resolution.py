"""The resolution that an image holds, and the stationary GP that measures it.

Optics leave nothing at high frequencies, so a small patch of a dim image is nearly all noise. The first
cosine coefficients make a smaller image whose noise is still white, and whose patches show the picture.
"""

import math

import numpy as np
from jaxtyping import Float, Int

from gpgrid_jax.gp.stationary import from_cosines, to_cosines
from gpgrid_jax.images.quantiles import quantile

Plane = Float[np.ndarray, "_ _"]
Band = tuple[int, int]

STEP = 2**-0.5
SMALLEST_SIDE = 16
# From experiments/calibration/measurements.py. What is given up may be this share of the stationary GP's
# risk.
_TOLERATED = 0.02
# An excess counts as far as it passes this many standard errors.
_DOUBT = 1.5
# How far the noise's variance may exceed an exact model's; and a real sensor's, which is never quite white.
_MOST_FLOOR, _MOST_DRIFT = 1.02, 1.3
# Such a weak excess counts in full once it is this share of the noise.
_WEAK = 0.25
# The quantiles above which detail counts as strong: a photograph's edges, and a few spots.
_STRONGEST = 0.95, 0.997
_RINGS = 48


def band_at(shape: tuple[int, ...], resolution: float) -> Band:
    """The shape of an image at this share of its resolution."""
    rows, columns = (min(length, max(SMALLEST_SIDE, round(length * resolution))) for length in shape)
    return rows, columns


def _ring_spectrum(
    energy: Plane, noise: float
) -> tuple[Float[np.ndarray, " rings"], Int[np.ndarray, "_ rings"]]:
    """The spectrum of an isotropic stationary GP that lies under white noise of this variance.

    It is level on rings of frequencies. Also returns how many coefficients each row has in each ring.
    """
    rows, columns = energy.shape
    radii, down = (
        np.square(np.arange(math.ceil(_RINGS * 2**0.25) + 1) / _RINGS),
        np.arange(rows)[:, None] / rows,
    )
    edges = np.ceil(columns * np.sqrt(np.maximum(radii**2 - down**2, 0))).astype(np.intp).clip(max=columns)
    runs = np.diff(edges)
    row, ring = np.nonzero(runs)
    sums = np.bincount(ring, np.add.reduceat(energy.ravel(), row * columns + edges[row, ring]), runs.shape[1])
    counts = runs.sum(0)
    power = sums / np.maximum(counts, 1)
    power[0] = max(power[0], 1e6 * noise)  # the image's level is always kept
    # A ring has at least the mean power of those beyond it, and a rise in it counts only beyond its doubt.
    beyond = np.cumsum((power * counts)[::-1])[::-1] / np.cumsum(counts[::-1])[::-1].clip(1)
    return np.maximum(np.maximum(power, beyond) - noise, 0), runs


def stationary_mean(stable: Plane) -> Plane:
    """That GP's posterior mean, for noise of variance 1."""
    cosines = to_cosines(stable)
    spectrum, runs = _ring_spectrum(np.square(cosines), 1.0)
    gains = np.tile((spectrum / (spectrum + 1)).astype(np.float32), len(runs)).repeat(runs.ravel())
    return from_cosines(cosines * gains.reshape(cosines.shape))


def held_resolution(stable: Plane, gaussian: bool, exact: bool) -> float:
    """The lowest share of the resolution that loses little, for a complete plane in units of the noise.

    Rings of frequencies are given up from the outside in, while their signal stays a small part of the risk
    that the stationary GP has anyway. Sparse detail hardly shows in a spectrum, so if the noise is
    `gaussian`, a ring's energy is also compared between the places that have coarser detail and the rest.
    Unless its model is `exact`, a weak excess that is spread over the whole image counts for little.
    """
    if min(stable.shape) <= SMALLEST_SIDE:
        return 1.0
    cosines = to_cosines(stable)
    energy = np.square(cosines)
    bands = [band_at(stable.shape, STEP**step) for step in range(14)]
    # The noise is measured where the picture is weakest. The model's own level may be a few percent off.
    # Reversed, those frequencies make a half-size image of the noise alone.
    local_floor = np.square(from_cosines(cosines[: bands[2][0] - 1 : -1, : bands[2][1] - 1 : -1]))
    floor = min(float(local_floor.mean(dtype=float)), _MOST_FLOOR if exact else _MOST_DRIFT)
    spectrum, runs = _ring_spectrum(energy, floor)
    allowed, lost = _TOLERATED * float(runs.sum(0) @ (spectrum / (spectrum + floor + 1e-30))) * floor, 0.0
    for step in range(len(bands) - 1):
        outer, inner = bands[step : step + 2]
        count = math.prod(outer) - math.prod(inner)
        parts = energy[inner[0] : outer[0], : outer[1]], energy[: inner[0], inner[1] : outer[1]]
        excess = sum(part.sum(1).sum(dtype=float) for part in parts) - floor * (
            count + _DOUBT * math.sqrt(2 * count)
        )
        weight = 1 if exact else np.clip(excess / (_WEAK * floor * count + 1e-30), 0, 1)
        whole = max(weight * excess, 0)
        if gaussian and count and lost + whole <= allowed:
            whole = max(whole, _excess_at_detail(cosines, outer, inner, local_floor, exact))
        lost += whole
        if lost > allowed or not count:
            break
    return STEP**step


def _excess_at_detail(cosines: Plane, outer: Band, inner: Band, local_floor: Plane, exact: bool) -> float:
    """The energy in the ring between two bands, over the noise's, at the next two rings' strongest detail."""
    ring, coarser = cosines[: outer[0], : outer[1]].copy(), cosines[: inner[0], : inner[1]].copy()
    ring[: inner[0], : inner[1]], coarser[: inner[0] // 2, : inner[1] // 2] = 0, 0
    detail = _box_sums(np.square(from_cosines(coarser, outer)))
    energy, floors = np.square(from_cosines(ring)), resized(local_floor, outer)
    share, excess = 1 - math.prod(inner) / math.prod(outer), 0.0
    for strongest in _STRONGEST:
        at = np.flatnonzero(detail > quantile(detail[::2, ::2].ravel(), strongest))
        if count := len(at) * share:
            found, expected = (part.take(at).sum(dtype=float) for part in (energy, floors))
            # The other places say how much more noise this ring has than the highest.
            tilt = 1 if exact else (energy.sum() - found) / (share * (floors.sum() - expected) + 1e-30)
            doubt = _DOUBT * math.sqrt(2 * count + 2 * count**2 / (0.1 * local_floor.size))
            floor = np.clip(tilt, 1, _MOST_DRIFT) * expected / len(at)
            excess = max(excess, float(found - floor * (count + doubt)))
    return excess


def _box_sums(plane: Plane) -> Plane:
    """Over the 5 x 5 square around each pixel, with reflecting borders. SciPy's filter is slower."""
    padded = np.pad(plane, 2, "symmetric")
    pairs = padded[:-1] + padded[1:]
    down = pairs[:-3] + pairs[2:-1] + padded[4:]
    pairs = down[:, :-1] + down[:, 1:]
    return pairs[:, :-3] + pairs[:, 2:-1] + down[:, 4:]


def resized(grid: Float[np.ndarray, "..."], shape: tuple[int, ...]) -> Float[np.ndarray, "..."]:
    """Smooth maps on another grid over the same area, by linear interpolation."""
    for axis, length in ((-1, shape[1]), (-2, shape[0])):  # whole rows are the cheaper to copy
        if grid.shape[axis] != length:
            at = ((np.arange(length) + 0.5) * grid.shape[axis] / length - 0.5).clip(0, grid.shape[axis] - 1)
            first, second = (grid.take(end(at).astype(int), axis) for end in (np.floor, np.ceil))
            grid = first + np.float32(at % 1).reshape(-1, *[1] * (-1 - axis)) * (second - first)
    return grid
