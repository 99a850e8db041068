"""A user's array, checked and read plane by plane."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Shaped
from numpy.typing import ArrayLike

from gpgrid_jax.errors import InputError, require
from gpgrid_jax.images.colour import are_colours
from gpgrid_jax.images.layout import Layout, layout_of, named_axes
from gpgrid_jax.images.regions import centre_and_spread, noise_free


@dataclass(frozen=True)
class ImageStack:
    """The array as given, which is never changed, and where it is masked."""

    values: Shaped[np.ndarray, "*shape"]
    mask: Bool[np.ndarray, "*shape"] | None
    layout: Layout
    # Both measuring the noise and denoising ask for these.
    _scales: dict = field(default_factory=dict, init=False, repr=False)
    _regions: dict = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """(*stack, channels, rows, columns)."""
        return self.layout.arranged(self.values).shape

    @property
    def channels(self) -> int:
        return self.shape[-3]

    def frames(self) -> Iterator[tuple[int, ...]]:
        return np.ndindex(self.shape[:-3])

    def part(self, array: np.ndarray, index: tuple[int, ...], channel: int) -> Shaped[np.ndarray, "..."]:
        """A view of one channel of an array like this one: a plane, or with a shorter `index`, a volume."""
        return self.layout.arranged(array)[*index, ..., channel, :, :]

    def plane(self, index: tuple[int, ...], channel: int) -> Shaped[np.ndarray, "..."]:
        """That part of the values, not to be written to, with NaN where it is masked."""
        plane = self.part(self.values, index, channel)
        hidden = None if self.mask is None else self.part(self.mask, index, channel)
        return plane if hidden is None or not hidden.any() else np.where(hidden, np.nan, plane)

    def scale(self, index: tuple[int, ...], channel: int) -> tuple[float, float]:
        """The `centre_and_spread` of that plane or volume."""
        if (index, channel) not in self._scales:
            self._scales[index, channel] = centre_and_spread(self.plane(index, channel))
        return self._scales[index, channel]

    def noise_free(self, index: tuple[int, ...], channel: int) -> Bool[np.ndarray, "h w"]:
        """Where a plane is `noise_free`."""
        if (index, channel) not in self._regions:
            self._regions[index, channel] = np.packbits(
                noise_free(self.plane(index, channel), *self.scale(index, channel))
            )
        rows, columns = self.shape[-2:]
        return (
            np.unpackbits(self._regions[index, channel], count=rows * columns)
            .view(bool)
            .reshape(rows, columns)
        )

    def is_photograph(self) -> bool:
        """Whether the channels are a photograph's colours, going by the middle of the first frame."""
        if self.channels != 3:
            return False
        middle = (slice(max(length // 2 - 512, 0), length // 2 + 512) for length in self.shape[-2:])
        planes = self.read((*next(self.frames()), slice(None), *middle))
        centres, spreads = np.transpose([centre_and_spread(plane) for plane in planes])[..., None, None]
        scaled = np.nan_to_num((planes - centres) / spreads).clip(-100, 100)
        return bool(are_colours(scaled[:, 0] if scaled.shape[1] == 1 else scaled))

    def read(self, index: tuple) -> Float[np.ndarray, "..."]:
        """A float64 copy of part of the arranged array, with NaN where it is masked."""
        part = self.layout.arranged(self.values)[index].astype(np.float64)
        if self.mask is not None:
            part[self.layout.arranged(self.mask)[index]] = np.nan
        return part


def scaled(values: np.ndarray, centre: float, unit: float, out: np.ndarray) -> np.ndarray:
    """(values - centre) / unit, written into the float32 `out`, with the digits of wider types kept."""
    narrow = np.can_cast(values.dtype, np.float32) and all(1e-30 < x < 1e30 for x in (abs(centre) or 1, unit))
    wide = np.float32 if narrow and float(np.float32(centre)) == centre else np.float64
    with np.errstate(over="ignore"):
        return np.divide(np.subtract(values, centre, dtype=wide), unit, out=out, casting="same_kind")


def as_stack(
    image: Any, channel_axis: int | None, mask: ArrayLike | None, axes: str | None = None
) -> ImageStack:
    """Check the arguments of `denoise`."""
    try:
        values = np.asarray(image)
    except ValueError as error:
        raise InputError(f"the image is not an array: {error}") from None
    layout = layout_of(
        values, channel_axis, named_axes(image) if axes is None and channel_axis is None else axes
    )
    missing = None if mask is None else layout.per_pixel(np.asarray(aligned(mask, image), bool), "mask")
    if isinstance(image, np.ma.MaskedArray):
        missing = np.ma.getmaskarray(image) | (False if missing is None else missing)
    if values.dtype.kind == "f":
        infinite = np.count_nonzero(np.isinf(values) if missing is None else np.isinf(values) & ~missing)
        require(not infinite, f"the image holds {infinite} infinite values; mask them or make them NaN")
    return ImageStack(values, missing, layout)


def aligned(given: Any, image: Any) -> Any:
    """If both are xarrays, `given` with the image's dimensions, in their order."""
    both = hasattr(given, "dims") and hasattr(image, "dims") and set(given.dims) <= set(image.dims)
    return given.variable.set_dims(dict(image.sizes)) if both else given
