"""The group GP's constants: the passes and error bars by gradient descent, the last step's on faint spots."""

from dataclasses import replace

import imageio.v3 as iio
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd

import gpgrid_jax as gg
from experiments._scoring import load_images, mean_psnr
from experiments.calibration._scan import scan
from experiments.real_noise import faint_spots

LEVELS = (10, 60)
# Error in units of the noise falls about as level^-0.7. Dividing by that treats all levels alike; the log of
# each crop's own error would favour flat crops, and so oversmoothing.
ERROR_FALL = 0.7
# Relative step sizes. The share that goes back at bumps stays as it is: photographs lack faint spots.
PASS_RATES = {"log_noise": 1, "log_shrink": 0.5, "keep": 0.5, "sharpness": 2, "taper": 2, "brightness": 2}
# The detail's power is not fitted: white noise takes it to 0.18, too sure for a camera's smooth areas.
FINISH_RATES = gg.Finish(at_bumps=0, at_detail=1, log_variance=1, leverage_power=1, detail_power=0)


def tune(method, images, steps, crop, rate=0.02):
    """The settings for images, or for volumes if `images` are those."""
    axes, finish = ("zyx", "volume_finish") if images[0].ndim == 3 else ("yx", "finish")
    rates = replace(method, finish=FINISH_RATES, volume_finish=FINISH_RATES)
    for name in ("passes", "volume_passes"):
        rates = replace(rates, **{name: tuple(replace(step, **PASS_RATES) for step in getattr(method, name))})
    optimiser = optax.adam(optax.cosine_decay_schedule(rate, steps))

    @jax.jit
    def step(method, state, clean, noise, level):
        def losses(method):
            mean, variance, _ = gg.apply(method, clean + noise, 1.0, axes=axes)
            error = jnp.square(mean - clean)
            return error.mean() * level**ERROR_FALL, jnp.mean(jnp.log(variance) + error / variance)

        # Error bars describe the estimate: fitting them must not move it.
        by_error, by_log_score = jax.jacrev(losses)(method)
        last = replace(getattr(by_log_score, finish), at_detail=getattr(by_error, finish).at_detail)
        updates, state = optimiser.update(replace(by_error, **{finish: last}), state)
        return optax.apply_updates(method, jax.tree.map(jnp.multiply, rates, updates)), state

    state, random = optimiser.init(method), np.random.default_rng(0)
    for _ in range(steps):
        image, level = images[random.integers(len(images))], np.exp(random.uniform(*np.log(LEVELS)))
        starts = (random.integers(length - crop + 1) for length in image.shape)
        clean = (image[*(slice(start, start + crop) for start in starts)] - 128) / level
        method, state = step(method, state, *map(np.float32, (clean, random.normal(size=clean.shape), level)))
    return jax.tree.map(lambda value: round(float(value), 2), method)


def tuning_photographs(study):
    """Small ones with much detail, and as many at their own scale."""
    paths = [] if study.quick else sorted(study.data("images/bsd432").glob("*.jpg"))[::4]
    return load_images(study, "train100") + [iio.imread(path, mode="L").astype(np.float32) for path in paths]


def run(study):
    images = tuning_photographs(study)
    presets = {"one_pass": gg.GroupGP((gg.Pass(4, 8, 4, 3, -1.0),))} if study.quick else gg.presets
    for name, before in presets.items():
        if isinstance(before, gg.GroupGP) and before.network is None:
            after = tune(before, images, *((3, 16) if study.quick else (800, 96)))
            study.table(f"{name}_passes", pd.DataFrame(map(vars, after.passes)), 2)
            study.table(f"{name}_finish", pd.DataFrame([vars(after.finish)]), 2)
            scores = {
                "before": [mean_psnr(images[::5], before, 25)],
                "after": [mean_psnr(images[::5], after, 25)],
            }
            study.table(f"{name}_psnr", pd.DataFrame(scores), 3)
    last_step(study, images[::5])
    if not study.quick:
        neighbours(study, images[::5])


def neighbours(study, images):
    """Sizes have no gradient, so each is tried a step either way; `keep` too, as heavy noise wants less."""
    passes, rows = gg.presets["group"].passes, []
    for number, step in enumerate(passes):
        for change in (-1, 1):
            for settings in (
                {"patch_size": step.patch_size + change, "stride": step.stride + change},
                {"group_size": step.group_size + 4 * change},
                {"search_radius": step.search_radius + change},
                {"keep": step.keep + 0.1 * change},
                {"match_step": max(step.match_step + change, 1)},
            ):
                method = gg.GroupGP((*passes[:number], replace(step, **settings), *passes[number + 1 :]))
                scores = {f"PSNR at {level}": mean_psnr(images, method, level) for level in (25, 50)}
                rows.append({"Pass": number + 1, "Change": settings} | scores)
    study.table("neighbours", pd.DataFrame(rows), 3)


def last_step(study, images):
    """What goes back keeps faint spots, and costs photographs a little."""

    def score(method=gg.presets["group"]):
        spots = faint_spots(3 if study.quick else 21, method, seed=1)
        return {
            **{f"PSNR at {level}": mean_psnr(images, method, level) for level in (25, 50)},
            "Spots kept": spots.kept.mean(),
            "Covered": spots.covered.mean(),
        }

    shares = (
        [(0.8, 0.7)] if study.quick else [(0, 0), (0, 0.7), (0.4, 0.7), (0.8, 0.5), (0.8, 0.7), (0.8, 0.9)]
    )
    rows = [{"at_bumps": a, "at_detail": b} | score(gg.GroupGP(finish=gg.Finish(a, b))) for a, b in shares]
    study.table("shares", pd.DataFrame(rows), 3)
    constants = {
        "images.spots._BLUR_STD": (0.9, 1.5),
        "images.spots._PEAK_VARIANCE": (0.1, 0.5),
        "images.group.finish._BUMP_Z_SCORE": (3, 5),
        "images.group.finish._FINE_DETAIL": (0.005, 0.05),
        "images.group.finish._ALONE": (0.25, 0.5),
        "images.group.finish._DETAIL_BLUR": (0.5, 1.2),
    }
    scan(study, "last_step", constants, score)
