"""Training examples for the network: crops of clean images and made-up scenes, in units of fresh noise.

Photographs alone would leave it unready for blur, point sources, very faint noise and noise that its model
does not quite whiten.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Shaped
from numpy.random import Generator
from scipy import fft, ndimage

from gpgrid_jax.gp.stationary import from_cosines, to_cosines

Plane = Float[np.ndarray, "side side"]
Clean = Float[np.ndarray, "_ _ _"]

# Shrinking gives an image more detail to a pixel, and takes out a JPEG's blocks.
_SCALES = 1.0, 0.85, 0.7, 0.5
# Noise over an image's range: 7 to 70 for a usual 8-bit photograph, and anything that a user might bring.
USUAL_NOISE, _ANY_NOISE = (0.03, 0.3), (1e-4, 1.0)
# Shares of the examples. The rest are crops as they are, at the usual noise.
_COLOUR, _ANY_LEVEL, _BLURRED, _SPOTS, _FIELD, _MISMODELLED = 0.35, 0.07, 0.06, 0.07, 0.03, 0.06


class Pair(NamedTuple):
    """Two planes: a luminance and a colour that follows its matches, or unrelated greys."""

    clean: Float[np.ndarray, "2 side side"]
    noisy: Float[np.ndarray, "2 side side"]
    own_matches: Bool[np.ndarray, " 2"]


def rescaled(image: Shaped[np.ndarray, "_ _ channels"], side: int, noise_std: float | None) -> list[Clean]:
    """Copies at several scales that hold a crop, in the unit that `USUAL_NOISE` refers to."""
    spread = np.ptp(np.percentile(image[::3, ::3], [0.5, 99.5])) or np.ptp(image) or 1.0
    unit = spread if noise_std is None else noise_std / np.sqrt(np.prod(USUAL_NOISE))
    planes = np.moveaxis((image - image.mean()) / unit, -1, 0).astype(np.float32)
    copies = [planes]
    for scale in _SCALES[1:]:
        band = round(scale * planes.shape[1]), round(scale * planes.shape[2])
        if min(band) >= side:
            # A window on the cosines, since cutting them off would ring.
            window = np.outer(*(np.cos(np.pi / 2 * np.linspace(0, 1, n, dtype="f") ** 3) for n in band))
            copies.append(scale * from_cosines(to_cosines(planes, band) * window, band))
    lacking = [(0, 0), *((0, max(side - length, 0)) for length in planes.shape[1:])]
    return [np.moveaxis(np.pad(copy, lacking, "symmetric"), 0, -1) for copy in copies]


def draw_pair(images: Sequence[Clean], side: int, random: Generator) -> Pair:
    """An example from `rescaled` images."""
    crop = _crop(images, side, random)
    if coloured := crop.shape[-1] == 3 and random.random() < _COLOUR:
        colour = random.normal(size=3)
        mixtures = np.array([np.ones(3), colour - colour.mean()], np.float32)
        clean = np.tensordot(mixtures / np.linalg.norm(mixtures, axis=1, keepdims=True), crop, (1, 2))
        clean /= _log_uniform(random, *(_ANY_NOISE if random.random() < _ANY_LEVEL else USUAL_NOISE))
    else:
        clean = np.stack([_grey(each, random) for each in (crop, _crop(images, side, random))])
    clean = (clean - clean.mean((1, 2), keepdims=True)).astype(np.float32)
    return Pair(clean, clean + _noise(side, random), np.array([True, not coloured]))


def _crop(images: Sequence[Clean], side: int, random: Generator) -> Clean:
    image = images[int(random.integers(len(images)))]
    top, left = (random.integers(length - side + 1) for length in image.shape[:2])
    return image[top : top + side, left : left + side]


def _grey(crop: Clean, random: Generator) -> Plane:
    plane = crop @ np.array(random.dirichlet([6, 12, 3]) if crop.shape[-1] == 3 else [1], np.float32)
    kind = np.searchsorted(np.cumsum([_ANY_LEVEL, _BLURRED, _SPOTS, _FIELD]), random.random())
    if kind == 0:
        return plane / _log_uniform(random, *_ANY_NOISE)
    if kind == 1:
        blurred = ndimage.gaussian_filter(plane, _log_uniform(random, 0.6, 3))
        return blurred / _log_uniform(random, *(_ANY_NOISE if random.random() < 0.5 else USUAL_NOISE))
    if kind == 2:
        behind = ndimage.gaussian_filter(plane, _log_uniform(random, 0.5, 6)) * _log_uniform(random, 0.5, 20)
        return _spots(len(plane), random) + behind * (random.random() < 0.5)
    return _field(len(plane), random) if kind == 3 else plane / _log_uniform(random, *USUAL_NOISE)


def _spots(side: int, random: Generator) -> Plane:
    """Gaussian spots of about one size: mostly faint, and sometimes thousands of times the noise."""
    count, width = int(side**2 * _log_uniform(random, 3e-4, 1e-2)) + 1, _log_uniform(random, 0.6, 2.5)
    peak = _log_uniform(random, *((1.5, 10) if random.random() < 0.7 else (10, 3000)))
    peaks, widths = peak * random.lognormal(0, 0.5, count), width * random.lognormal(0, 0.2, count)
    distances = np.arange(side)[:, None] - random.uniform(0, side, (2, 1, count))
    down, across = np.exp(-np.square(distances / widths).clip(max=60) / 2).astype(np.float32)
    return np.einsum("is,js->ij", down * np.float32(peaks), across)


def _field(side: int, random: Generator) -> Plane:
    """Nothing at all, or a Gaussian random field: smooth, or a texture around one frequency."""
    along = fft.fftfreq(side)
    down, across = random.uniform(-0.3, 0.3, 2) * (random.random() < 0.5)
    distance = np.square(along - down)[:, None] + np.square(along - across)
    gain = 1 / (1 + distance / _log_uniform(random, 0.005, 0.1) ** 2) ** random.uniform(1, 3)
    field = fft.ifft2(fft.fft2(random.standard_normal((side, side))) * gain).real
    return field / field.std() * _log_uniform(random, 0.2, 50) * (random.random() < 0.6)


def _noise(side: int, random: Generator) -> Float[np.ndarray, "2 side side"]:
    white = random.standard_normal((2, side, side), np.float32)
    if random.random() > _MISMODELLED:
        return white
    smooth = ndimage.gaussian_filter(white, (0, *[random.uniform(0.4, 1.2)] * 2))
    return random.uniform(0.85, 1.15) * (white + random.uniform(0, 0.8) * (smooth - white))


def _log_uniform(random: Generator, least: float, most: float) -> float:
    return float(least * (most / least) ** random.random())
