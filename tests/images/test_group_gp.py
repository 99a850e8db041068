import itertools
from dataclasses import replace

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage
from skimage.restoration import denoise_nl_means
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct

import gpgrid_jax as gg
from gpgrid_jax import gp
from gpgrid_jax.execution.tiler import Tiler
from gpgrid_jax.images.group.passes import smooth_groups
from gpgrid_jax.images.method import estimate

FIRST = gg.Pass(4, 6, 3, 3, -1.0, 1.0, 0.8, 1.1, 0.3, 0.4)
SMALL = gg.GroupGP(
    (FIRST, gg.Pass(4, 6, 4, 3, -0.5, 0.1, 0.0, 0.7, 0.9, 0.2, "pilot", match_step=2)), gg.Finish(0.0, 0.0)
)
smooth = jax.jit(smooth_groups, static_argnums=1)


def plain_pass(step, index, guide, pilot, target):
    """One pass as the manual states it: loops, in float64."""
    axes, k = guide.ndim, step.group_size
    p, stride, span = (
        round(n ** (2 / axes)) for n in (step.patch_size, step.stride, 2 * step.search_radius + 1)
    )
    taper = np.exp(-step.taper * np.square(np.linspace(-1, 1, p)[np.indices((p,) * axes)]).sum(0))
    compared = np.indices((p,) * axes).sum(0) % step.match_step == 0
    total, weight = np.zeros((2, *guide.shape))
    for corner in itertools.product(
        *({0, n - p, *range(3 * index % stride, n - p, stride)} for n in guide.shape)
    ):
        near = (
            range(max(at - span // 2, 0), min(at + span // 2, n - p) + 1)
            for at, n in zip(corner, guide.shape, strict=True)
        )
        windows = [tuple(slice(at, at + p) for at in first) for first in itertools.product(*near)]
        own = guide[tuple(slice(at, at + p) for at in corner)]
        group = sorted(windows, key=lambda window, own=own: ((guide[window] - own)[compared] ** 2).sum())[:k]
        features, outputs = (
            np.array([image[window].ravel() for window in group]) for image in (pilot, target)
        )
        centring = np.eye(k) - 1 / k
        features = centring @ features
        features += step.brightness * features.mean(1, keepdims=True)
        covariance = features @ features.T / p**axes + np.exp(step.log_noise) * np.eye(k)
        smoother = np.eye(k) - np.exp(step.log_noise + step.log_shrink) * np.linalg.solve(
            covariance, centring
        )
        for window, row in zip(group, smoother, strict=True):
            total[window] += (row @ row) ** -step.sharpness * taper * (row @ outputs).reshape(taper.shape)
            weight[window] += (row @ row) ** -step.sharpness * taper
    return total / weight


def test_pieces_match_a_plain_float64_version_with_no_seam(camera, random):
    noisy = camera[:20, :170] / 20 + random.normal(size=(20, 170))
    pilot = plain_pass(FIRST, 0, noisy, noisy, noisy)
    expected = plain_pass(SMALL.passes[1], 1, pilot, pilot, pilot + FIRST.keep * (noisy - pilot))
    assert_allclose(gg.denoise(noisy, SMALL, 1.0).denoised, expected, atol=2e-4)


@pytest.mark.parametrize("contrast", [1, 30, 3000])
def test_a_wide_batch_of_groups_is_as_exact_as_a_narrow_one(contrast, random):
    step, clean = gg.Pass(4, 16, 4, 5, -1.0), random.normal(size=(32, 16, 3)) @ random.normal(size=(3, 16))
    pilot, target = np.float32(contrast * clean + [[[[0.2]]], [[[1]]]] * random.normal(size=(2, 32, 16, 16)))
    centred = np.float64(pilot) - pilot.mean(1, keepdims=True, dtype=float)
    kernel = centred @ centred.mT / 16
    noise = np.maximum(np.exp(-1), 16 * np.finfo(np.float32).eps * np.trace(kernel, 0, 1, 2))[:, None, None]
    exact = np.exp(-1) * np.linalg.solve(kernel + noise * np.eye(16), target - target.mean(1, keepdims=True))
    wide, narrow = (smooth(step, (4, 4), pilot[:n], target[:n]).residual - exact[:n] for n in (32, 8))
    assert np.std(wide) < max(3 * np.std(narrow), 1e-5)
    assert np.std(wide) < 0.02


def test_a_group_is_scikit_learns_linear_plus_constant_gp(random):
    pilot, target = random.normal(size=(2, 1, 8, 16)).astype(np.float32)
    removed = smooth(gg.Pass(4, 8, 4, 3, np.log(0.3)), (4, 4), pilot, target).residual
    inputs = pilot[0].astype(float) / 4
    oracle = GaussianProcessRegressor(DotProduct(1e3), alpha=0.3, optimizer=None).fit(inputs, target[0])
    assert_allclose(target[0] - removed[0], oracle.predict(inputs), atol=1e-4)


def test_a_group_with_a_design_and_a_kernel_is_scikit_learns_gp(random):
    pilot, target = random.normal(size=(2, 1, 8, 3, 3)).astype(np.float32)
    step = gg.Pass(3, 8, 3, 3, np.log(0.3), design=gg.designs.cross, kernel=2.0 * gp.SquaredExponential(1.5))
    removed = smooth(step, (3, 3), pilot.reshape(1, 8, 9), target.reshape(1, 8, 9)).residual
    inputs, outputs = pilot.reshape(8, 9)[:, 1::2].astype(float) / 2, target.reshape(8, 9)
    kernel = ConstantKernel(1e6) + ConstantKernel(2.0) * RBF(1.5 / 2**0.5)
    oracle = GaussianProcessRegressor(kernel, alpha=0.3, optimizer=None).fit(inputs, outputs)
    assert_allclose(outputs - removed[0], oracle.predict(inputs), atol=1e-4)


def test_the_first_pilot_is_any_function_or_method(camera, random):
    noisy = camera[:20, :40] / 20 + random.normal(size=(20, 40))
    posterior_mean = replace(FIRST, log_shrink=0.0)
    for given, pilot in (
        (lambda image: ndimage.median_filter(image, 3), ndimage.median_filter(noisy, 3)),
        (gg.Mean(), gg.denoise(noisy, "mean").denoised),
    ):
        found = gg.denoise(noisy, gg.GroupGP((FIRST,), SMALL.finish, pilot=given), 1.0).denoised
        assert_allclose(found, plain_pass(posterior_mean, 0, noisy, pilot, noisy), atol=2e-4)


def test_a_shared_design_and_kernel_reach_the_passes_with_a_denoised_pilot(camera, random):
    noisy = camera[:20, :40] / 20 + random.normal(size=(20, 40))
    doubled = jax.tree_util.Partial(lambda factor, patches: factor * patches.reshape(len(patches), -1), 2.0)
    spelt_out = replace(SMALL, design=doubled, kernel=gp.Linear(2.0))
    default, same, wider = (
        gg.denoise(noisy, method, 1.0).denoised
        for method in (SMALL, spelt_out, replace(spelt_out, kernel=gp.Linear(20.0)))
    )
    assert_allclose(same, default, atol=2e-4)
    assert np.abs(wider - default).max() > 0.1
    with pytest.raises(gg.InputError, match="must give finite numbers"):
        gg.denoise(noisy, replace(spelt_out, kernel=gp.Linear(np.nan)), 1.0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pilot": "mean"}, "pilot must be a method"),
        ({"pilot": lambda image: image[1:]}, "pilot must return shape"),
        ({"kernel": np.dot}, "must be a gp.Kernel"),
        ({"passes": (FIRST,), "design": gg.designs.ring}, "needs a denoised pilot"),
        ({"design": lambda patches: patches}, "a design must return"),
    ],
)
def test_mistaken_pilots_designs_and_kernels_are_named(settings, message):
    with pytest.raises(gg.InputError, match=message):
        gg.denoise(np.eye(20), replace(SMALL, **settings), 1.0)


@pytest.mark.parametrize("shape", [(900,), (12, 13, 14)])
def test_signals_and_volumes_match_the_plain_version(shape, random):
    noisy = (np.indices(shape).sum(0) % 9 + random.normal(size=shape)).astype(np.float32)
    cubes = replace(FIRST, patch_size=5, stride=5, search_radius=2, depth=3, search_depth=2)
    method = gg.GroupGP((FIRST,), SMALL.finish, volume_passes=(cubes,), volume_finish=SMALL.finish)
    found = estimate(method, noisy[None], None, Tiler(), False).mean[0]
    plain = FIRST if noisy.ndim == 1 else replace(cubes, search_radius=5)  # 11 x 11 is about 5 x 5 x 5
    assert_allclose(found, plain_pass(plain, 0, *[noisy.astype(float)] * 3), atol=2e-4)


@pytest.mark.parametrize("method", ["group", "group_best"])
def test_beats_non_local_means_with_calibrated_error_bars(method, camera, random, psnr):
    noisy = camera + 25 * random.normal(size=camera.shape)
    result = gg.denoise(noisy, method, 25, uncertainty=True)
    assert psnr(result.denoised, camera) > psnr(denoise_nl_means(noisy, 5, 6, h=15, sigma=25), camera) + 0.7
    squared, variance = (result.denoised - camera) ** 2, result.spatial_std**2
    assert 0.93 < np.mean(squared < 1.96**2 * variance) < 0.98
    assert np.mean(np.log(variance) + squared / variance) < np.log(squared.mean()) + 1


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, 1e9), (-1, 5)])
def test_scaling_and_shifting_carry_through(scale, shift, camera, random, psnr):
    noisy = camera + 25 * random.normal(size=camera.shape)
    moved = (gg.denoise(noisy * scale + shift).denoised - shift) / scale
    assert psnr(moved, camera) == pytest.approx(psnr(gg.denoise(noisy).denoised, camera), abs=0.02)


@pytest.mark.parametrize("level", [1e-9, 2.0, 20.0])
def test_faint_noise_on_16_bit_data_gets_no_worse(level, camera, random):
    clean = ndimage.gaussian_filter(camera, 0.7) * 257
    noise = level * random.normal(size=clean.shape)
    result = gg.denoise(clean + noise, noise_std=level, uncertainty=True)
    assert np.isfinite(result.spatial_std).all()
    assert np.mean((result.denoised - clean) ** 2) <= 1.01 * np.mean(noise**2)


def test_colours_help_each_other_and_unrelated_channels_do_no_harm(astronaut, random, psnr):
    unrelated = np.stack([astronaut[..., 0], astronaut[::-1, :, 1].T], axis=-1)
    for clean, gain in ((astronaut, 1.0), (unrelated, -0.2)):
        noisy = clean + 25 * random.normal(size=clean.shape)
        apart = np.stack([gg.denoise(plane, noise_std=25).denoised for plane in noisy.transpose(2, 0, 1)], -1)
        assert (
            psnr(gg.denoise(noisy, noise_std=25, channel_axis=-1).denoised, clean) > psnr(apart, clean) + gain
        )


def test_faint_spots_are_kept_and_covered(random):
    peaks = np.s_[16::32, 16::32]
    clean = np.zeros((192, 192))
    clean[peaks] = 1
    clean = ndimage.gaussian_filter(clean, 1.5)
    clean *= 5 / clean.max()
    result = gg.denoise(clean + random.normal(size=clean.shape), noise_std=1, uncertainty=True)
    assert result.denoised[peaks].mean() > 0.82 * 5
    assert np.mean(np.abs(result.denoised - clean)[peaks] < 1.96 * result.spatial_std[peaks]) >= 0.5


@pytest.mark.parametrize("where", ["scattered", "block"])
def test_missing_pixels_cost_the_others_little(where, camera, random, psnr):
    noisy = camera + 25 * random.normal(size=camera.shape)
    mask = random.random(camera.shape) < 0.05
    if where == "block":
        mask[:] = False
        mask[50:110, 60:140] = True
    whole, holed = (gg.denoise(noisy, noise_std=25, mask=m).denoised for m in (None, mask))
    assert psnr(holed[~mask], camera[~mask]) > psnr(whole[~mask], camera[~mask]) - 0.3
