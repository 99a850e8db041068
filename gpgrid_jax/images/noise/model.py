"""What the noise in an image is like."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from gpgrid_jax.errors import InputError, require

OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
OPPONENT_NAMES = ("luminance", "red-blue", "green-magenta")

_CHANNELS_LISTED = 8


class Spectrum(NamedTuple):
    """The shape of correlated noise's power spectrum: blurred white noise, above a white floor.

    Attributes:
        down: The Gaussian blur's standard deviation down the columns, in pixels.
        across: The same along the rows.
        floor: The floor's share of the power at frequency zero.
    """

    down: float
    across: float
    floor: float

    def power(self, shape: tuple[int, ...]) -> Float[np.ndarray, "h w"]:
        """The power of each cosine coefficient of an image of this shape, relative to the first's."""
        down, across = (
            np.exp(-np.square(np.pi * width * np.arange(n) / n))
            for width, n in zip(self, shape[-2:], strict=False)
        )
        return np.outer(np.float32((1 - self.floor) * down), np.float32(across)) + np.float32(self.floor)


@dataclass(frozen=True)
class ChannelNoise:
    """One channel's noise. At intensity m, a pixel's variance is (std^2 + gain (m - level)) relative^2.

    Args:
        std: The standard deviation in the image's units, at `level` if there is a gain.
        gain: Zero if the noise does not grow with intensity; else the intensity that one photon adds.
        level: A typical intensity.
        clumping: The noise's amplitude at low frequencies over that of white noise with the same `std`.
            Above 1, neighbouring pixels are correlated, and the noise is harder to average away.
        baseline: The intensity without light, if there is a gain. `read_noise` is the noise there.
        spectrum: How the amplitude falls from there towards high frequencies, or None if that is not known.
        stripes: The standard deviations of an offset that each row has, and of one that each column has.
        impulses: Whether single pixels far from all their neighbours, such as hot ones, are noise too.
        relative: None, or how the noise varies with plane and position: `(*stack, rows, columns)`, at the
            image's resolution or a coarser one. An axis of length one serves every index.
        rician: The image is the magnitude of complex values, whose two parts each have noise of `std`.

    Example:
        >>> print(gg.ChannelNoise(std=2.0, stripes=(0.5, 0.0)))
        white noise, std 2, row offsets 0.5
    """

    std: float
    gain: float = 0.0
    level: float = 0.0
    clumping: float = 1.0
    baseline: float = 0.0
    spectrum: Spectrum | None = None
    stripes: tuple[float, float] = (0.0, 0.0)
    impulses: bool = False
    relative: Float[np.ndarray, "..."] | None = field(default=None, repr=False, compare=False)
    rician: bool = False

    def __post_init__(self) -> None:
        require(0 <= self.std < np.inf, f"the noise level must be zero or more, not {self.std}")
        require(0 <= self.gain < np.inf, f"the noise's gain must be zero or more, not {self.gain}")
        require(
            np.isfinite([self.level, self.baseline]).all(), "the noise's level and baseline must be finite"
        )
        require(
            not (self.rician and (self.gain or self.relative is not None)),
            "Rician noise has one level, with no gain or map",
        )
        require(0 < self.clumping < np.inf, f"the noise's clumping must be positive, not {self.clumping}")

    @property
    def offset(self) -> float:
        """The intercept in variance = gain x intensity + offset. It is not the camera's `baseline`."""
        return self.std**2 - self.gain * self.level

    @property
    def read_noise(self) -> float:
        """The standard deviation at the `baseline`, in the image's units."""
        return math.sqrt(max(self.offset + self.gain * self.baseline, 0))

    @property
    def kind(self) -> str:
        words = (
            ["correlated"] * (self.clumping != 1)
            + ["Poisson-Gaussian"] * (self.gain > 0)
            + ["Rician"] * self.rician
        )
        return " ".join(words) or "white"

    def __str__(self) -> str:
        if not (self.std or self.gain):
            return "no noise"
        text = f"{self.kind} noise, std {self.std:.3g}"
        if self.gain:
            text += f" at {self.level:.4g} (gain {self.gain:.3g},"
            text += f" baseline {self.baseline:.4g}, read noise {self.read_noise:.3g})"
        if self.clumping != 1:
            text += f" ({self.std * self.clumping:.3g} at low frequencies)"
        if self.relative is not None:
            text += f", times {self.relative.min():.2g} to {self.relative.max():.2g} by plane or place"
        offsets = zip(("row", "column"), self.stripes, strict=True)
        text += "".join(f", {name} offsets {std:.3g}" for name, std in offsets if std)
        return text + ", stray pixels" * self.impulses


@dataclass(frozen=True)
class NoiseModel:
    """The noise of each channel, or one description for all. Printing it gives one line.

    Args:
        channels: One entry, or one per channel.
        opponent: The three entries describe luminance and two colour differences, not red, green and blue.
            A camera's noise is shared between its colours, and nearly independent between these.
        strength: Denoising treats the noise as this many times larger.

    Example:
        >>> print(gg.NoiseModel.white([2, 3]))
        channel 0: white noise, std 2; channel 1: white noise, std 3
        >>> gg.NoiseModel.poisson_gaussian(gain=2, baseline=100, read_noise=3).channels[0].offset
        -191.0
    """

    channels: tuple[ChannelNoise, ...]
    opponent: bool = False
    strength: float = 1.0

    def __post_init__(self) -> None:
        require(0 <= self.strength < np.inf, f"strength must be zero or more, not {self.strength}")
        levels_only = len(self.channels) == 3 and not any(channel.gain for channel in self.channels)
        require(not self.opponent or levels_only, "opponent noise needs three channels without gain")

    @classmethod
    def white(cls, std: ArrayLike) -> NoiseModel:
        """Independent Gaussian noise of one standard deviation, or one per channel."""
        return cls(tuple(ChannelNoise(value) for (value,) in _per_channel(std)))

    @classmethod
    def from_map(cls, std: Float[np.ndarray, "*stack channels h w"]) -> NoiseModel:
        """Independent Gaussian noise with this standard deviation at each pixel."""
        require(((std >= 0) & (std < np.inf)).all(), "a map of the noise must be finite, and zero or more")
        maps = np.moveaxis(std, -3, 0)
        typical = [float(np.median(part[part > 0])) if part.any() else 0.0 for part in maps]
        pairs = zip(maps, typical, strict=True)
        return cls(
            tuple(
                ChannelNoise(unit, relative=(part / (unit or 1)).astype(np.float32)) for part, unit in pairs
            )
        )

    @classmethod
    def poisson_gaussian(
        cls,
        gain: ArrayLike,
        offset: ArrayLike = 0.0,
        *,
        baseline: ArrayLike = 0.0,
        read_noise: ArrayLike = 0.0,
    ) -> NoiseModel:
        """A camera's or a photon counter's noise: variance = gain (intensity - baseline) + read_noise^2.

        Each argument is one number or one per channel, in the image's units.

        Args:
            gain: The intensity that one photon adds: one over a data sheet's electrons per count.
            offset: A further variance, as in variance = gain x intensity + offset. It is not the baseline.
            baseline: The intensity without light, which a data sheet may call the offset or bias.
            read_noise: The standard deviation without light: a data sheet's electrons, times the gain.
        """
        rows = _per_channel(gain, offset, baseline, read_noise)
        require(all(row[0] > 0 for row in rows), f"the gain must be positive, not {gain!r}")
        require(all(row[3] >= 0 for row in rows), f"the read noise must be zero or more, not {read_noise!r}")
        # The level is where one photon's worth of variance is reached.
        return cls(
            tuple(
                ChannelNoise(g, g, b + g - (o + r**2) / g, baseline=b - min(o, 0) / g) for g, o, b, r in rows
            )
        )

    def scaled(self, strength: float) -> NoiseModel:
        return replace(self, strength=self.strength * strength)

    def for_channels(self, count: int) -> NoiseModel:
        given = len(self.channels)
        require(given in (1, count), f"the noise is given for {given} channels, but the image has {count}")
        return replace(self, channels=self.channels * (count // given))

    @property
    def std(self) -> float | Float[np.ndarray, " channels"]:
        """A pixel's typical standard deviation in the image's own channels; one number for one entry."""
        levels = np.array([channel.std for channel in self.channels])
        levels = np.sqrt(np.square(OPPONENT.T) @ np.square(levels)) if self.opponent else levels
        return levels if len(levels) > 1 else float(levels[0])

    def __str__(self) -> str:
        names = OPPONENT_NAMES if self.opponent else [f"channel {i}" for i in range(len(self.channels))]
        if len(set(map(str, self.channels))) == 1 and not self.opponent:
            text = str(self.channels[0])
        elif len(self.channels) <= _CHANNELS_LISTED:
            text = "; ".join(f"{name}: {noise}" for name, noise in zip(names, self.channels, strict=True))
        else:
            kinds = " or ".join(sorted({noise.kind for noise in self.channels}))
            least, most = np.min(self.std), np.max(self.std)
            text = f"{len(self.channels)} channels of {kinds} noise, std {least:.3g} to {most:.3g}"
        return text + (f"; strength {self.strength:g}" if self.strength != 1 else "")


def _per_channel(*values: ArrayLike) -> list[list[float]]:
    try:
        table = np.column_stack(np.broadcast_arrays(*(np.ravel(value).astype(float) for value in values)))
    except TypeError, ValueError:
        raise InputError(f"the noise needs one number, or one per channel, not {values}") from None
    return table.tolist()
