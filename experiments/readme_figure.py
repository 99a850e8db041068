"""The README's figure: a microscope image with its own noise, and a photograph with noise added.

`samples/nuclei.png` is rows 220 to 419 and columns 170 to 369, unchanged, of a fluorescence image from the
Broad Bioimage Benchmark Collection's set BBBC038 (Caicedo and others 2019; CC0), as StarDist 0.9.2 ships it
in `img2d.tif`. The photograph is scikit-image's `camera` (Lav Varshney; CC0).
"""

from pathlib import Path

import imageio.v3 as imageio
import numpy as np
from matplotlib.figure import Figure

import gpgrid_jax as gg
from gpgrid_jax.io.samples import load_sample

NOISE_STD = 25


def run(study):
    nuclei = imageio.imread(Path(__file__).with_name("samples") / "nuclei.png")
    photograph = load_sample("camera") + NOISE_STD * np.random.default_rng(0).normal(size=(512, 512))
    pairs = [
        ("Microscope, as recorded", nuclei, np.percentile(nuclei, [0.1, 99.9])),
        (f"Photograph, noise {NOISE_STD} added", photograph[60:260, 150:350], (0, 255)),
    ]
    figure = Figure((10, 2.8), dpi=160, layout="constrained")
    for (title, noisy, (low, high)), axes in zip(pairs, figure.subplots(1, 4).reshape(2, 2), strict=True):
        noisy = noisy[:32, :32] if study.quick else noisy
        for ax, image, name in zip(
            axes, (noisy, gg.denoise(noisy).denoised), (title, "Denoised"), strict=True
        ):
            ax.imshow(image, cmap="gray", vmin=low, vmax=high, interpolation="nearest")
            ax.set_title(name, fontsize=11)
            ax.set_axis_off()
    study.figure("before_and_after", figure)
