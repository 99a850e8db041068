"""The two filters that Liu (2007) compares with. Both leave the spot itself out."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from gpgrid_jax.errors import InputError
from gpgrid_jax.slides.problem import Design, Grid, Trend
from gpgrid_jax.slides.robust import median_of

_BANDWIDTHS = (0.5, 20.0)


def squares(values: Grid, radius: int) -> Float[np.ndarray, "side side rows cols"]:
    """A view of each spot's square of neighbours, NaN beyond the borders."""
    return np.lib.stride_tricks.sliding_window_view(
        np.pad(values, radius, constant_values=np.nan), values.shape
    )


def ring(values: Grid, radius: int) -> Float[np.ndarray, "neighbours rows cols"]:
    """The neighbours at exactly this distance from each spot."""
    return squares(values, radius)[np.pad(np.zeros((2 * radius - 1,) * 2, bool), 1, constant_values=True)]


def local_median(values: Grid, radius: int) -> Grid:
    """The median of each spot's square, itself included."""
    view = squares(values, radius)
    bands = np.array_split(view, 1 + view.size // 2**22, axis=2)
    return np.concatenate([median_of(band.reshape(len(view) ** 2, *band.shape[2:])) for band in bands])


def _or_level(trend: Grid, values: Grid) -> Trend:
    """A spot without neighbours gets the slide's level."""
    return Trend(np.where(np.isnan(trend), np.nanmedian(values), trend))


@dataclass(frozen=True)
class NeighbourMedian:
    """The median of the 8 neighbours."""

    def trend(self, values: Grid, design: Design) -> Trend:
        return _or_level(median_of(ring(values, 1)), values)


@dataclass(frozen=True)
class STR:
    """Spatial trend removal (Liu 2007, section 2.2): a Gaussian-weighted mean of the other spots.

    Attributes:
        bandwidth: The Gaussian's standard deviation in spots, or None to choose it by leave-one-out error.
        trim: The share of spots, furthest from a 7 x 7 median, that is ignored.
    """

    bandwidth: float | None = None
    trim: float = 0.1

    def __post_init__(self) -> None:
        if not (0 <= self.trim < 1 and (self.bandwidth is None or 0 < self.bandwidth < np.inf)):
            raise InputError(f"STR needs a positive bandwidth and a trim from 0 to under 1, not {self}")

    def trend(self, values: Grid, design: Design) -> Trend:
        from scipy import optimize  # slow to import, and no other method needs it

        departure = np.abs(values - local_median(values, 3))
        kept = departure <= np.nanquantile(departure, 1 - self.trim)
        layers = np.array([np.where(kept, values, 0.0), kept])
        pitch = np.array(design.spacing) / np.sqrt(np.prod(design.spacing))

        def smoothed(bandwidth: float) -> Grid:
            sums = layers
            for axis in (0, 1):
                reach = min(int(4 * bandwidth / pitch[axis]) + 1, values.shape[axis])
                weights = np.exp(-np.square(np.arange(-reach, reach + 1) * pitch[axis] / bandwidth) / 2)
                sums = ndimage.correlate1d(sums, weights, axis + 1, mode="constant")
            total, weight = sums - layers
            return total / np.where(weight > 1e-9, weight, np.nan)

        def error(log_bandwidth: float) -> float:
            return np.square(_or_level(smoothed(np.exp(log_bandwidth)), values).mean - values)[kept].mean()

        bandwidth = self.bandwidth or np.exp(
            optimize.minimize_scalar(error, bounds=np.log(_BANDWIDTHS), options={"xatol": 0.03}).x
        )
        return _or_level(smoothed(bandwidth), values)
