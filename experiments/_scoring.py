"""The standard test of a denoiser: 8-bit images, unclipped white noise, and PSNR of the clipped result."""

import imageio.v3 as iio
import numpy as np
import skimage.data

import gpgrid_jax as gg
from gpgrid_jax import scores


def load_images(study, name):
    if study.quick:
        return [skimage.data.camera()[100:164, 200:264].astype(np.float32)]
    return [
        iio.imread(path).astype(np.float32) for path in sorted(study.data(f"images/{name}").glob("*.png"))
    ]


def psnr(image, clean):
    return scores.psnr(np.clip(image, 0, 255), clean)


def noisy_pairs(images, level, seed=0):
    random = np.random.default_rng(seed)
    return ((clean + level * random.standard_normal(clean.shape, np.float32), clean) for clean in images)


def denoise(noisy, method="group", level=None, **options):
    return gg.denoise(noisy, method, level, channel_axis=-1 if noisy.ndim == 3 else None, **options)


def mean_psnr(images, method, level, seeds=(0,)):
    pairs = (pair for seed in seeds for pair in noisy_pairs(images, level, seed))
    return np.mean([psnr(denoise(noisy, method, level).denoised, clean) for noisy, clean in pairs])
