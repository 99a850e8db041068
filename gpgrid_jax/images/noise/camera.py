"""The noise of a colour camera, after demosaicing, smoothing and compression."""

import math

import numpy as np

from gpgrid_jax.images.noise.blocks import (
    HIGH,
    band_mean,
    flattest,
    flattest_indices,
    white_variance,
)
from gpgrid_jax.images.noise.model import OPPONENT, ChannelNoise, NoiseModel
from gpgrid_jax.images.noise.sample import Sample, pooled
from gpgrid_jax.images.noise.spectrum import correlation

# From experiments/calibration/measurements.py: how much larger to treat a camera's luminance and colour
# noise.
_LUMINANCE, _COLOUR = 2.0, 3.0
# A pixel's standard deviations in the two, over the same amplitude.
_STDS = 0.85, 0.35
# Most photographs hold a camera's noise, so as its log odds fall this far below zero it only fades.
_DOUBT = 3.0


def camera_noise(colours: list[Sample], flat: bool) -> NoiseModel | None:
    """The noise of luminance and two colour differences, if the colours share theirs, as a camera's do."""
    unit = max(colour.unit for colour in colours)
    mixing = np.float32(OPPONENT * [colour.unit / unit for colour in colours])
    frames = [
        np.tensordot(mixing, planes, 1) for planes in zip(*(colour.planes for colour in colours), strict=True)
    ]
    opponents = [[frame[channel] for frame in frames] for channel in range(3)]
    blocks = [pooled(planes) for planes in opponents]
    usable = blocks[0].is_usable
    energies = [part.energy[usable] for part in blocks]
    if not usable.any():
        return None
    calm = flattest_indices(sum(energies[1:], energies[0]), 0.1)
    high = [band_mean(energy[calm], HIGH).mean() for energy in energies]
    if high[0] < high[1] + high[2]:
        return None
    found = correlation(
        energies[0],
        lambda: pooled(opponents[0], 2).usable().energy,
        blocks[0].mean.var(),
        flat,
        camera_doubt=_DOUBT,
    )
    levels = [unit * math.sqrt(white_variance(flattest(energy, 0.1))) for energy in energies]
    fading = 1 if found is None or flat else min(1 + found.log_odds / _DOUBT, 1)
    # The factors make up for a compressed image's steep spectrum, so they stop at the spectrum's own peak.
    amplitude = (
        0.0
        if found is None
        else unit * min(found.low_amplitude, math.sqrt(found.power) / _LUMINANCE) * fading
    )
    if _LUMINANCE * amplitude <= levels[0]:
        return NoiseModel(tuple(map(ChannelNoise, levels)), opponent=True)
    # Compression empties the flattest blocks of colour noise, so the luminance's stands in for it. A camera
    # has also smoothed those blocks most, so their spectrum is not the rest's, and whitening by it does harm.
    luminance, colour = (
        ChannelNoise(std * amplitude, clumping=factor / std)
        for std, factor in zip(_STDS, (_LUMINANCE, _COLOUR), strict=True)
    )
    return NoiseModel((luminance, colour, colour), opponent=True)
