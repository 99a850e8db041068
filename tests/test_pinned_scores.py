"""Scores on bundled samples and simulated slides. A change that moves one changes what users get."""

import numpy as np
import pytest
import skimage.data

import gpgrid_jax as gg
from gpgrid_jax.scores import psnr


@pytest.mark.parametrize(
    ("method", "sample", "side", "decibels"),
    [
        ("group", "camera", 128, 29.090),
        ("group", "astronaut", 96, 31.948),
        ("group_best", "camera", 64, 28.728),
        ("patch_fast", "camera", 64, 28.229),
        ("patch", "camera", 30, 27.342),
        ("nl_means", "camera", 128, 27.646),
        ("gaussian", "camera", 128, 24.494),
        ("median", "camera", 128, 24.054),
    ],
)
def test_images(method, sample, side, decibels):
    clean = getattr(skimage.data, sample)()[100 : 100 + side, 200 : 200 + side].astype(float)
    noisy = clean + 25 * np.random.default_rng(0).normal(size=clean.shape)
    result = gg.denoise(noisy, method, 25, -1 if clean.ndim == 3 else None)
    assert psnr(result.denoised, clean) == pytest.approx(decibels, abs=0.02)


@pytest.mark.parametrize(
    ("method", "count", "error"),
    [("multiscale", 1, 0.2746), ("multiscale", 4, 0.0761), ("str", 1, 0.3498), ("median", 1, 0.4454)],
)
def test_slides(method, count, error):
    slides, artefact = (
        gg.slides.artificial_slides(count, (100, 60)),
        gg.slides.artificial_artefact("mixed", (100, 60)),
    )
    slides[0] += artefact
    found = gg.slides.scores.recovery_error(gg.detrend(slides, method).spatial[0], artefact)
    assert found == pytest.approx(error, abs=0.001)
