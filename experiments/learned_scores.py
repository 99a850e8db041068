"""`learned` beside `group` away from its training: real noise, extreme levels, faint spots and pure noise."""

import imageio.v3 as iio
import numpy as np
import pandas as pd
from scipy import ndimage

from experiments._measurements import camera_pairs, fitted_psnr, microscope_pairs
from experiments._scoring import denoise, load_images, mean_psnr, noisy_pairs, psnr
from experiments.real_noise import faint_spots
from gpgrid_jax import scores

METHODS = ("group", "learned")


def run(study, photographs="set12", microscopy="score", cameras="cc15"):
    images = load_images(study, photographs)[:12]
    tests = {"pure noise: RMS left": lambda method: _pure_noise(method, 64 if study.quick else 512)}
    if not study.quick:
        # Blurred, so that 8-bit steps do not pass for detail; the range is about 10,000 noise levels.
        deep = [250 * ndimage.gaussian_filter(image, 1.0) for image in images]
        tests |= {
            "noise 1": lambda method: mean_psnr(images, method, 1),
            "noise 100": lambda method: mean_psnr(images, method, 100),
            "16 bits, noise 5": lambda method: _mean(_deep_psnr, noisy_pairs(deep, 5), method, 5),
            f"microscopy/{microscopy}": lambda m: _mean(
                fitted_psnr, microscope_pairs(study, microscopy).values(), m
            ),
            cameras: lambda method: _mean(psnr, camera_pairs(study, cameras).values(), method),
        }
    if not study.quick and microscopy == "score":
        fmd = study.data("images/fmd")
        pairs = [(iio.imread(path), iio.imread(fmd / "gt" / path.name)) for path in fmd.glob("raw/*.tif")]
        tests["fmd"] = lambda method: _mean(psnr, pairs, method)
    rows = [{"Test": name} | {method: test(method) for method in METHODS} for name, test in tests.items()]
    study.table("beside_group", pd.DataFrame(rows), 3)
    spots = [faint_spots(3 if study.quick else 21, method) for method in METHODS]
    study.table(
        "spots", spots[0].merge(spots[1], on=["peak", "width"], suffixes=[f", {m}" for m in METHODS]), 3
    )


def _mean(score, pairs, method, level=None):
    return np.mean(
        [score(denoise(noisy, method, level).denoised, np.float64(clean)) for noisy, clean in pairs]
    )


def _deep_psnr(image, clean):
    return scores.psnr(image, clean, 65535)


def _pure_noise(method, side):
    """At full resolution: left to choose, `denoise` would hand the method a tiny image."""
    noise = np.random.default_rng(0).standard_normal((side, side))
    return float(denoise(noise, method, 1, resolution=1).denoised.std())
