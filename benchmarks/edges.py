"""Detection and reconstruction, from a small image to a large one."""

import json
import tempfile
from functools import partial
from pathlib import Path

import imageio.v3 as imageio
import numpy as np

from benchmarks._sweeps import sweep_case
from benchmarks.harness import Case, command
from gpgrid_jax import edges
from gpgrid_jax.io.samples import load_sample
from gpgrid_jax.scores import psnr


def camera(side):
    """Averaged down, or reflected out, to this size."""
    image = load_sample("camera")
    if side < 512:
        return image.reshape(side, 512 // side, side, -1).mean((1, 3))
    return np.pad(image, (0, side - 512), mode="symmetric")


def round_trip(side, **settings):
    image = camera(side)
    return lambda: edges.reconstruct(edges.detect(image, **settings)), lambda r: f"{psnr(r, image):.1f} dB"


def detection(peer):
    """Canny's detector keeps the same peaks, thinned by thresholds, so it is timed at like scales."""
    from skimage.feature import canny

    image = camera(512)
    if peer:
        return lambda: [canny(image, np.sqrt((4**level - 1) / 3)) for level in range(5)], lambda _: ""
    return lambda: edges.detect(image).maps, lambda _: ""


def on_file(side):
    folder = tempfile.TemporaryDirectory()
    imageio.imwrite(Path(folder.name, "in.png"), np.rint(camera(side)).astype(np.uint8))
    return (
        partial(command, folder, "gpgrid", "edges", "in.png", "-o", ".", "--overwrite"),
        lambda _: f"{json.loads(Path(folder.name, 'in.psnr.json').read_text())['psnr_db']:.1f} dB",
    )


def cases(data):
    for name, settings in {
        "all maxima": {},
        "strongest 0.2 per pixel": {"per_pixel": 0.2},
        "strongest 0.1 per pixel": {"per_pixel": 0.1},
        "zero crossings with gradients": {"kind": "zero_crossings"},
        "zero crossings, signs alone": {"kind": "signs"},
    }.items():
        yield Case("camera 256 x 256", name, partial(round_trip, 256, **settings), repeats=1)
    for side in (32, 512, 1621):
        job, repeats = f"all maxima, {side} x {side}", int(side < 1000)
        yield Case(job, "library", partial(round_trip, side), repeats=repeats)
        yield Case(job, "gpgrid edges", partial(on_file, side), repeats=repeats)
    yield Case("detection, 512 x 512", "detect", partial(detection, False))
    yield Case("detection, 512 x 512", "scikit-image canny", partial(detection, True), peer=True)
    yield sweep_case("task=edges", "per_pixel=0.1,0.2,null", "data.crop=256")
    yield sweep_case("task=moments", "sigma=1,2,4,8")
