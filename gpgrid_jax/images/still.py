"""Where nothing moves, the mean of all a film's frames shows more than any patch of a few of them."""

import math
from dataclasses import replace

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from gpgrid_jax.images.noise.impulses import TAILS
from gpgrid_jax.images.reduction import PlaneNoise

Film = Float[np.ndarray, "frames rows columns"]
Plane = Float[np.ndarray, "rows columns"]

# From experiments/calibration/volumes.py. A place is half still where the denoised film's variance over time,
# with these blurs before and after, is this share of the noise's; or where one frame is this far off.
_CHANGE_BLUR, _BLUR, _MOTION, _EVENT = 1.5, 6.0, 0.012, 0.7


def stillness(denoised: Film, std: Plane) -> Plane:
    """From 1 where the film changes no more than its remaining noise does, to 0."""
    change = (denoised - denoised.mean(0)) / std
    # The noise that stays in fine texture is fine too, so a little blur leaves about as much everywhere.
    motion = np.square(ndimage.gaussian_filter(change, _CHANGE_BLUR, axes=(1, 2))).mean(0)
    motion = ndimage.gaussian_filter(motion, _BLUR) / _MOTION
    event = ndimage.maximum_filter(ndimage.gaussian_filter(np.square(change).max(0), 1.0), 5) / _EVENT**2
    return 1 / (1 + np.minimum(np.maximum(motion, event), 1e3) ** 4)


def noise_of_mean(noise: PlaneNoise, frames: int) -> PlaneNoise:
    """A mean's tails are Gaussian, so it needs no allowance for them."""
    relative = noise.relative
    if relative is not None:
        relative = np.sqrt(np.square(relative).mean(0)) / math.sqrt(TAILS if noise.impulses else 1)
    return replace(noise, stabiliser=noise.stabiliser.averaged(1 / frames), relative=relative, impulses=False)
