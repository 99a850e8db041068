"""Each kind of noise that `denoise` estimates, on tiny, usual and large images, and through the commands."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import skimage.data
from scipy import ndimage

from benchmarks._sweeps import sweep_case
from benchmarks.harness import Case, command
from experiments._scoring import psnr

KINDS = {
    "white": lambda clean, normal, random: clean + 15 * normal,
    "photons": lambda clean, normal, random: 4 * random.poisson(clean / 4),
    "correlated": lambda clean, normal, random: clean + 50 * ndimage.gaussian_filter(normal, 1),
    "uneven": lambda clean, normal, random: clean + normal * np.linspace(5, 30, len(clean)),
    "stripes": lambda clean, normal, random: clean + 15 * normal + 8 * normal[:, :1],
    "stray pixels": lambda clean, normal, random: np.where(normal.T > 2, 255, clean + 15 * normal),
    "gaps": lambda clean, normal, random: np.where(normal.T > 1.6, np.nan, clean + 15 * normal),
}
SIDES = 64, 512, 1620


def spoiled(kind, side):
    scene = 0.4 * skimage.data.moon() + 0.6 * skimage.data.astronaut()[..., 1]
    clean, random = np.pad(scene, (0, 1400), "symmetric")[100:, 200:][:side, :side], np.random.default_rng(0)
    noisy = KINDS[kind](clean, random.standard_normal(clean.shape), random).astype(np.float32)
    return noisy, lambda image: f"{psnr(image, clean):.2f} dB"


def library(kind, side):
    from gpgrid_jax import denoise

    noisy, score = spoiled(kind, side)
    return lambda: denoise(noisy, uncertainty=True, fill=True).denoised, score


def from_file(kind, side):
    folder, (noisy, score) = tempfile.TemporaryDirectory(), spoiled(kind, side)
    np.save(Path(folder.name, "in.npy"), noisy)
    arguments = "denoise", "in.npy", "-o", "out.npy", "--uncertainty", "--fill", "--overwrite"
    return partial(command, folder, "gpgrid", *arguments), lambda _: score(np.load(f"{folder.name}/out.npy"))


def cases(data):
    for side in SIDES:
        for kind in KINDS:
            yield Case(f"library, {side}", kind, partial(library, kind, side), repeats=1)
        yield Case(f"gpgrid denoise, {side}", "photons", partial(from_file, "photons", side), repeats=1)
    for crop, seeds in ((64, 1), (512, 1), (512, 10)):
        yield sweep_case(
            "noise=poisson", "blind=true", "data.limit=1", f"data.crop={crop}", f"seed=range({seeds})"
        )
