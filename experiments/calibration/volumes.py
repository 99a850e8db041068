"""The group GP's constants for volumes, and which depth suits which change between planes, and films."""

import numpy as np
import pandas as pd
from scipy import ndimage

import gpgrid_jax as gg
from experiments._scoring import load_images, noisy_pairs, psnr
from experiments.calibration._scan import scan
from experiments.calibration.group import tune
from gpgrid_jax.images.depth import plane_change


def tuning_volumes(study):
    """The brain above and below the part that is scored, and a film."""
    brain, film = (
        np.load(study.data(f"volumes/{name}.npz"))["clean"].astype(np.float32)
        for name in ("brainweb", "bikes_tune")
    )
    return brain[10:58, 60:180, 40:140], brain[125:157, 60:160, 50:130], film


def run(study):
    picture = load_images(study, "train100")[0]
    volumes = {"still": np.array([picture[:96, :96]] * 12)}
    if not study.quick:
        lower, upper, film = tuning_volumes(study)
        after = tune(gg.presets["group"], [lower, upper, film], 150, 24, rate=0.03)
        study.table("passes", pd.DataFrame(map(vars, after.volume_passes)), 2)
        study.table("finish", pd.DataFrame([vars(after.volume_finish)]), 2)
        for step in (1, 2, 4):
            volumes |= {f"brain, step {step}": lower[::step], f"film, step {step}": film[::step]}
        volumes["unrelated"] = np.array(load_images(study, "train100")[:12])
    rows = []
    for name, (noisy, clean) in zip(volumes, noisy_pairs(volumes.values(), 25), strict=True):
        rows.append({"Volume": name, "Change": plane_change(noisy / 25)})
        for depth in (1,) if study.quick else (1, 2, 3, 4, 8):
            rows[-1][f"Depth {depth}"] = psnr(
                gg.denoise(
                    noisy, noise_std=25, axes="tyx" if "film" in name else "zyx", depth=depth
                ).denoised,
                clean,
            )
    study.table("depths", pd.DataFrame(rows), 2)
    if not study.quick:
        _films(study, film)


def _films(study, film):
    """Photographs that stand still, drift and pan, and the tuning film."""
    pictures = load_images(study, "train100")

    def moving(number, zoom, speed, frames):
        large = ndimage.zoom(pictures[number], zoom)[:400, :400]
        return np.array(
            [ndimage.shift(large, (-speed * t, 0), mode="reflect")[:96, :96] for t in range(frames)]
        )

    films = {
        "still": moving(3, 1, 0, 10),
        "long": moving(41, 2, 0, 32),
        "slight drift": moving(41, 2, 0.08, 12),
        "drift": moving(60, 3, 0.3, 16),
        "bleaching": moving(3, 1, 0, 10) * np.linspace(1, 0.93, 10)[:, None, None],
        "pan": moving(3, 1, 4.3, 10),
        "fast pan": moving(20, 4, 20.3, 8),
        "film": film[:12, :96, :96],
    }

    def score():
        pairs = zip(films, noisy_pairs(films.values(), 25), strict=True)
        found = {n: (gg.denoise(y, noise_std=25, axes="tyx", uncertainty=True), x) for n, (y, x) in pairs}
        covered = np.mean([np.mean(np.abs(r.denoised - x) < 1.96 * r.spatial_std) for r, x in found.values()])
        return {name: psnr(r.denoised, x) for name, (r, x) in found.items()} | {"Covered": covered}

    constants = {
        "images.still._CHANGE_BLUR": (1.0, 2.5),
        "images.still._BLUR": (3.0,),
        "images.still._MOTION": (0.007, 0.02),
        "images.still._EVENT": (0.5, 1.0),
        "images.panning._SCALE": (1.0, 4.0),
        "images.panning._MOST_LEFT": (0.0,),
        "images.group.model._FILM_DOUBT": (0.0, 0.4),
        "images.group.model._FAST_MOTION": (0, 8),
    }
    scan(study, "films", constants, score)
