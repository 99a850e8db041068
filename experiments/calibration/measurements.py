"""The constants of the noise model and of the choice of resolution, on the tuning sets and simulations."""

import numpy as np
import pandas as pd

import gpgrid_jax as gg
from experiments import uneven_noise
from experiments._measurements import (
    camera_pairs,
    covered,
    finest_detail,
    fitted_psnr,
    microscope_pairs,
    on_scale_of,
)
from experiments._scoring import denoise, load_images, mean_psnr, psnr
from experiments.calibration._scan import scan
from experiments.real_noise import faint_spots

RESOLUTION = {
    "resolution._TOLERATED": (0.01, 0.04),
    "resolution._DOUBT": (1.0, 2.5),
    "resolution._WEAK": (0.1, 0.5),
    "resolution._MOST_DRIFT": (1.1, 1.5),
    "resolution._STRONGEST": ((0.95,), (0.9, 0.99)),
    "reduction._STATIONARY_SHARE": (0.1, 0.3),
    "reduction._FLUX_BLUR": (6.0, 30.0),
    "reduction._BEYOND_DETAIL": (1.0, 6.0),
    "reduction._BEYOND_ANYWHERE": (0.001, 0.005),
    "adaptive._SHARP": (0.15, 0.6),
    "adaptive._DISAGREEMENT": (0.25, 1.0),
    "spots._GAIN": (1.0, 1.8),
    "spots._Z_SCORE": (4.0, 5.0),
}
UNEVEN = {
    "reduction._LEAST_POWER": (0.005, 0.06),
    "noise.levels._LEVEL_LOW": (3.0, 9.0),
    "noise.levels._LEVEL_MIDDLE": (1.3, 1.7),
    "noise.levels._UNEVEN_SHARE": (0.02, 0.1),
    "noise.levels._ANOTHER_LEVEL": (1.7, 2.4),
}
IMPULSES = {
    "noise.impulses._FAR": (3.5, 5.0),
    "noise.impulses._SHOULDER": (0.1, 0.25),
    "noise.impulses._AMONG_DETAIL": (0.01, 0.1),
    "noise.impulses.TAILS": (1.0, 1.8),
}
CAMERAS = {
    "noise.camera._LUMINANCE": (1.5, 2.5),
    "noise.camera._COLOUR": (2.0, 4.0),
    "noise.camera._DOUBT": (1.5, 5.0),
}
PHOTONS = {
    "reduction._FLUX_CELLS": (1.5, 6.0),
    "reduction._FEW_PHOTONS": (1.0, 6.0),
    "resolution.SMALLEST_SIDE": (24,),
}


def run(study):
    pictures = load_images(study, "train100")[3::10] or load_images(study, "train100")

    def each(name, constants, score):
        scan(study, name, {f"images.{key}": values for key, values in constants.items()}, score)

    each("impulses", IMPULSES, lambda: _heavy_tails(pictures))
    if not study.quick:
        pairs = list(microscope_pairs(study, "tune").values())
        each("resolution", RESOLUTION, lambda: _microscopes(pairs) | _sharp_pictures(pictures))
        each("uneven", UNEVEN, lambda: _uneven(pictures))
        each("cameras", CAMERAS, lambda: _cameras(camera_pairs(study, "cameras_tune").values()))
        each("photons", PHOTONS, lambda: _photons([truth for _, truth in pairs[::3]]))


def _microscopes(pairs):
    rows = []
    for noisy, truth in pairs:
        result, scaled = gg.denoise(noisy, uncertainty=True), on_scale_of(noisy, truth)
        inside = covered(result, scaled)
        rows.append(
            (fitted_psnr(result.denoised, truth), inside.mean(), inside[finest_detail(scaled)].mean())
        )
    return dict(zip(("W2S", "Covered", "At finest detail"), np.mean(rows, 0), strict=True))


def _sharp_pictures(pictures):
    return {
        "Photographs": mean_psnr(pictures, "group", 50),
        "Spots kept": faint_spots(15, seed=1).kept.mean(),
    }


def _uneven(pictures):
    random = np.random.default_rng(0)
    rows = [uneven_noise.scores(*case) for clean in pictures for case in uneven_noise.cases(clean, random)]
    return pd.DataFrame(rows).groupby("Case", sort=False).Error.mean().to_dict()


def _heavy_tails(pictures):
    """Dim pictures under Student's t noise, and sharp ones under Gaussian noise, which has no impulses."""
    random = np.random.default_rng(0)
    dim = [psnr(gg.denoise(x + 40 * random.standard_t(3, x.shape)).denoised, x) for x in pictures]
    return {
        "Heavy tails": np.mean(dim),
        "Gaussian": np.mean(
            [psnr(gg.denoise(x + random.normal(0, 15, x.shape)).denoised, x) for x in pictures]
        ),
    }


def _cameras(pairs):
    gains = [psnr(denoise(noisy).denoised, truth) - psnr(noisy, truth) for noisy, truth in pairs]
    return {"Mean gain": np.mean(gains), "Least gain": min(gains)}


def _photons(truths):
    random = np.random.default_rng(0)
    rows = [uneven_noise.sparse(truth, mean, random) for mean in (0.02, 0.1, 0.5, 2.0) for truth in truths]
    return pd.DataFrame(rows).groupby("Photons")["Error over best blur's"].mean().rename(str).to_dict()
