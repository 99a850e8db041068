"""Image denoising beside bm3d, scikit-image and a plain tinygp fit, on bundled samples."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import skimage.data

from benchmarks.harness import Case
from experiments._scoring import psnr

LEVEL = 25.0
SAMPLED_PATCHES, ALL_PATCHES = 12, 22 * 22
BM3D_SCRIPT = """import sys, bm3d, imageio.v3 as iio
iio.imwrite(sys.argv[2], bm3d.bm3d(iio.imread(sys.argv[1]), 25).clip(0, 255).round().astype("uint8"))"""


def sample(shape):
    source = skimage.data.astronaut() if shape[-1] == 3 else skimage.data.camera()
    if len(shape) == 3 and shape[-1] != 3:
        clean = np.broadcast_to(source[200 : 200 + shape[1], 200 : 200 + shape[2]], shape)
    else:
        margins = [(0, max(want - have, 0)) for want, have in zip(shape, source.shape, strict=True)]
        clean = np.pad(source, margins, "symmetric")[: shape[0], : shape[1]]
    noisy = np.random.default_rng(0).standard_normal(shape, np.float32)
    noisy *= LEVEL
    noisy += clean

    def score(image):
        return f"{psnr(image, clean):.2f} dB"

    return noisy, score


def ours(shape, method, level=LEVEL, **options):
    import gpgrid_jax as gg

    denoise, (noisy, score) = gg.denoise, sample(shape)
    axis = -1 if shape[-1] == 3 else None
    return lambda: denoise(noisy, method, level, axis, **options).denoised, score


def on_device(method):
    import jax

    import gpgrid_jax as gg

    noisy, score = sample((512, 512))
    image, settings = jax.device_put((noisy, gg.presets[method]))
    return lambda: gg.apply(settings, image, LEVEL).mean.block_until_ready(), lambda x: score(np.asarray(x))


def estimate_alone():
    from gpgrid_jax import estimate_noise

    return partial(estimate_noise, sample((512, 512))[0]), str


def with_bm3d(shape):
    import bm3d

    noisy, score = sample(shape)
    return partial(bm3d.bm3d_rgb if noisy.ndim == 3 else bm3d.bm3d, noisy, LEVEL), score


def with_scikit_image():
    from skimage.restoration import denoise_nl_means

    noisy, score = sample((512, 512))
    return partial(denoise_nl_means, noisy, 7, 10, h=0.6 * LEVEL, sigma=LEVEL), score


def with_tinygp():
    import gpgrid_jax as gg
    from benchmarks._tinygp_patch import fit_and_predict
    from gpgrid_jax.grid.patches import lattice
    from gpgrid_jax.images.patch.model import solve

    settings, plane = gg.PatchGP(), sample((512, 512))[0] / LEVEL
    corners = np.random.default_rng(0).choice(lattice(512, 30, 24), (SAMPLED_PATCHES, 2))
    problems = [settings.problem_at(plane, corner) for corner in corners]

    def run():
        return [float(fit_and_predict(p.x, p.y, p.model.noise_std)[0]) for p in problems]

    def score(theirs):
        import jax

        fit = jax.jit(partial(solve, settings, 2))
        gaps = np.array(theirs) - [fit(problem)[1].negative_log_evidence for problem in problems]
        return f"evidence less patch's: median {-np.nanmedian(gaps):+.2f} nat"

    return run, score


def command(peer):
    folder, (noisy, score) = tempfile.TemporaryDirectory(), sample((512, 512))
    source, target = Path(folder.name, "in.png"), Path(folder.name, "out.png")
    iio.imwrite(source, noisy.clip(0, 255).round().astype(np.uint8))
    ours = [Path(sys.executable).with_name("gpgrid"), "denoise", source, "-o", target, "--overwrite"]
    arguments = [sys.executable, "-c", BM3D_SCRIPT, source, target] if peer else ours

    def run():
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(Path(folder.name, "cache"))}
        subprocess.run(arguments, env=environment, check=True, capture_output=True)

    return run, lambda _: score(iio.imread(target).astype(float))


def cases(data):
    grey, colour = (512, 512), (512, 512, 3)
    yield Case("grey 512", "bm3d", partial(with_bm3d, grey), peer=True, repeats=2)
    yield Case("grey 512", "group", partial(ours, grey, "group"), repeats=5)
    yield Case("grey 512", "group, error bars", partial(ours, grey, "group", uncertainty=True), repeats=5)
    yield Case("grey 512", "group, noise estimated", partial(ours, grey, "group", None), repeats=5)
    yield Case("grey 512", "group, by apply", partial(on_device, "group"), repeats=5)
    yield Case("grey 512", "learned", partial(ours, grey, "learned"), repeats=5)
    yield Case("grey 512", "group_best", partial(ours, grey, "group_best"), repeats=2)
    yield Case("noise 512", "estimate_noise", estimate_alone)
    yield Case("colour 512", "bm3d", partial(with_bm3d, colour), peer=True, repeats=1)
    yield Case("colour 512", "group", partial(ours, colour, "group"))
    yield Case("colour 512", "learned", partial(ours, colour, "learned"))
    yield Case("command 512", "bm3d script", partial(command, True), peer=True, repeats=2)
    yield Case("command 512", "gpgrid denoise", partial(command, False))
    yield Case("filters 512", "scikit-image nl_means", with_scikit_image, peer=True)
    for method in ("nl_means", "gaussian", "median", "mean"):
        yield Case("filters 512", method, partial(ours, grey, method))
    yield Case("patches 512", "tinygp, L-BFGS", with_tinygp, True, 1, SAMPLED_PATCHES / ALL_PATCHES)
    yield Case("patches 512", "patch", partial(ours, grey, "patch"), repeats=1)
    yield Case("patches 512", "patch_fast", partial(ours, grey, "patch_fast"), repeats=1)
    for name, shape in {
        "32 x 32": (32, 32),
        "20 x 5000": (20, 5000),
        "200 x 64 x 64": (200, 64, 64),
        "1000 x 8 x 8": (1000, 8, 8),
        "1620 x 1620": (1620, 1620),
    }.items():
        yield Case(f"size {name}", "group", partial(ours, shape, "group", None), repeats=1)
    yield Case("huge 4000 x 6000 x 3", "group", partial(ours, (4000, 6000, 3), "group", None), repeats=0)
