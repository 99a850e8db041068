"""The group GP's error bars, what estimating the noise costs, and what missing pixels cost."""

import numpy as np
import pandas as pd

import gpgrid_jax as gg
from experiments._scoring import denoise, load_images, noisy_pairs, psnr


def run(study):
    for method in ("group",) if study.quick else ("group", "learned"):
        study.table(f"{method}_bsd68", error_bars(load_images(study, "bsd68"), method), 3)
    images = load_images(study, "set12")
    blind = [psnr(denoise(noisy).denoised, clean) for noisy, clean in noisy_pairs(images, 25)]
    study.table("noise_estimated", pd.DataFrame({"psnr": [np.mean(blind)]}))
    study.table("no_noise", pd.DataFrame({"psnr": [np.mean([psnr(denoise(x).denoised, x) for x in images])]}))
    study.table(
        "missing", pd.DataFrame([_missing(*pair) for pair in noisy_pairs(images, 25)]).mean().to_frame().T, 3
    )


def error_bars(images, method, level=25):
    return (
        pd.DataFrame([_scores(*pair, method, level) for pair in noisy_pairs(images, level)])
        .mean()
        .to_frame()
        .T
    )


def _scores(noisy, clean, method, level):
    known = denoise(noisy, method, level, uncertainty=True)
    squared, variance = np.square(known.denoised - clean), np.square(known.spatial_std)
    gain = (np.log(squared.mean()) + 1 - np.mean(np.log(variance) + squared / variance)) / 2
    return {
        "psnr": psnr(known.denoised, clean),
        "log score": -np.mean(np.log(2 * np.pi * variance) + squared / variance) / 2,
        "95% cover": np.mean(squared <= 1.96**2 * variance),
        "nats over the image's best constant": gain,
        "share of images that gain": float(gain > 0),
    }


def _missing(noisy, clean):
    """Decibels lost by the measured pixels."""
    scattered, block = np.random.default_rng(0).random(clean.shape) < 0.05, np.zeros(clean.shape, bool)
    block[tuple(slice(3 * n // 8, 5 * n // 8) for n in clean.shape)] = True
    whole = gg.denoise(noisy).denoised
    return {
        name: psnr(whole[~mask], clean[~mask])
        - psnr(gg.denoise(noisy, mask=mask).denoised[~mask], clean[~mask])
        for name, mask in (("5% scattered", scattered), ("a central block", block))
    }
