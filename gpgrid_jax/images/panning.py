"""A film whose whole picture moves, as when a camera pans or a stage drifts, is denoised with it held still.

Frames go on a larger canvas at whole-pixel shifts, which leaves the noise white, and are mirrored to fill it.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, Shaped
from scipy import fft, ndimage

from gpgrid_jax.images.depth import plane_change

Film = Float[np.ndarray, "frames rows columns"]
Steps = Int[np.ndarray, "frames 2"]

# From experiments/calibration/volumes.py. Frames are compared by their gradients at this scale, in pixels.
_SCALE = 2.0
# Shifts are tried above this change between frames, and used if they leave at most this share of it.
_LEAST_CHANGE, _MOST_LEFT = 1.0, 0.5
_MOST_AREA, _MOST_PAIRS = 2.0, 12


class Shot(NamedTuple):
    """Consecutive frames on one canvas, with the first pixel of each."""

    frames: slice
    corners: Steps

    def on_canvas(self, planes: Shaped[np.ndarray, "... h w"]) -> Shaped[np.ndarray, "..."]:
        """These frames of arrays whose last three axes are a film's."""
        spare, frames = self.corners.max(0), np.moveaxis(planes, -3, 0)[self.frames]
        margins = ([(0, 0)] * (planes.ndim - 3) + [*zip(at, spare - at, strict=True)] for at in self.corners)
        return np.stack([np.pad(*each, "reflect") for each in zip(frames, margins, strict=True)], -3)

    def off_canvas(self, canvas: Float[np.ndarray, "... h w"]) -> Float[np.ndarray, "..."]:
        rows, columns = canvas.shape[-2:] - self.corners.max(0)
        frames = [canvas[..., n, y : y + rows, x : x + columns] for n, (y, x) in enumerate(self.corners)]
        return np.stack(frames, -3)


def steadied(stable: Film) -> tuple[list[Shot], float] | None:
    """Shots that hold a film with unit noise still, and the change that is left; None if that is no help."""
    if (change := plane_change(stable)) <= _LEAST_CHANGE:
        return None
    later = np.unique(np.linspace(1, len(stable) - 1, _MOST_PAIRS).astype(int))
    left = float(np.median([_change_when_shifted(stable[n - 1 : n + 1]) for n in later]))
    if left > _MOST_LEFT * change:
        return None
    return list(_shots(np.cumsum([(0, 0), *_steps(stable)], axis=0), stable.shape[1:])), left


def _steps(film: Film) -> Iterator[list[int]]:
    """The shift that lays each frame on the one before: up to a third of its size."""
    padded = [fft.next_fast_len(4 * length // 3, real=True) for length in film.shape[1:]]
    lags = [np.arange(-(length // 3), length // 3 + 1) for length in film.shape[1:]]
    gradients = (
        [ndimage.gaussian_filter(frame, _SCALE, order) for order in ((1, 0), (0, 1))] for frame in film
    )
    for before, now in itertools.pairwise(fft.rfft2(each, padded) for each in gradients):
        likeness = fft.irfft2((before * now.conj()).sum(0), padded)[np.ix_(*lags)]
        yield list(map(np.take, lags, np.unravel_index(likeness.argmax(), likeness.shape), strict=True))


def _change_when_shifted(pair: Film) -> float:
    step = np.array(next(_steps(pair)))
    shared = (
        (*map(slice, np.maximum(s, 0), pair.shape[1:] + np.minimum(s, 0), strict=True),)
        for s in (step, -step)
    )
    return plane_change(np.stack([frame[part] for frame, part in zip(pair, shared, strict=True)]))


def _shots(corners: Steps, shape: tuple[int, ...]) -> Iterator[Shot]:
    """Each as long as fits a canvas of bounded area, so that time and memory are bounded too."""
    start = 0
    while start < len(corners):
        spans = np.maximum.accumulate(corners[start:]) - np.minimum.accumulate(corners[start:])
        longest = np.sum((spans + shape).prod(1) <= _MOST_AREA * math.prod(shape))
        frames = slice(start, start + math.ceil(len(spans) / math.ceil(len(spans) / longest)))
        yield Shot(frames, corners[frames] - corners[frames].min(0))
        start = frames.stop
