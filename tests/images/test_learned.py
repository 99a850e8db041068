"""The preset `learned`: its network, its weights' file, and its training examples."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage, signal, special

import gpgrid_jax as gg
from gpgrid_jax.images.group.examples import draw_pair, rescaled
from gpgrid_jax.images.group.network import HALO, Draft, layer_shapes

LEARNED = gg.presets["learned"]
ONE_PASS = (gg.Pass(4, 6, 4, 3, -1.0),)


def random_network(random):
    shapes = layer_shapes((3, 4, 5))
    return gg.Network({n: np.float32(random.normal(0, s[0] ** -0.5, s)) for n, s in shapes.items()})


def plain_network(weights, draft):
    """As the manual states it, in float64 on SciPy, channels first."""

    def layer(name, x, side=1, stride=1):
        kernel = weights[name].astype(float).reshape(side, side, len(x), -1).transpose(3, 2, 0, 1)
        padded = np.pad(x, [(0, 0), *[((side - stride) // 2,) * 2] * 2])
        return (
            np.array([signal.correlate(padded, k, "valid")[0, ::stride, ::stride] for k in kernel])
            + weights[f"{name}_bias"][:, None, None]
        )

    def fold(x):
        return np.concatenate([x[:, i::2, j::2] for i in (0, 1) for j in (0, 1)])

    def unfold(x):
        return sum(
            np.kron(part, cell) for part, cell in zip(np.split(x, 4), np.eye(4).reshape(4, 2, 2), strict=True)
        )

    def block(name, x):
        hidden = layer(f"{name}1", x, 3)
        return layer(f"{name}2", hidden * special.expit(hidden), 3) + x

    details = [(draft.estimate, 13), (draft.estimate, 3), (draft.guide, 13)]
    means = (ndimage.uniform_filter(plane, side, mode="mirror") for plane, side in details)
    inputs = [2 * np.arcsinh((plane - mean) / 2) for (plane, _), mean in zip(details, means, strict=True)]
    changes = [2**number * change for number, change in enumerate(draft.changes)]
    inputs += [*np.clip([draft.residual, *changes], -6, 6), 4 * draft.leverage]
    fine = layer("first", np.array(inputs), 6, 2)
    middle = block("descent", layer("down1", fold(fine)))
    middle = block("ascent", unfold(layer("up2", block("bottom", layer("down2", fold(middle))))) + middle)
    fine = block("top", unfold(layer("up1", middle)) + fine)
    offset, share, log_variance = unfold(layer("last", fine, 3))
    return 4 * np.tanh((offset + share * draft.residual) / 4), log_variance.clip(-12, 3)


@pytest.mark.parametrize("halo", [0, HALO])
def test_the_network_matches_a_plain_float64_version_whole_and_in_a_window(halo, random):
    network, planes = random_network(random), random.normal(size=(7, 16, 24))
    draft = Draft(*planes[:2], tuple(planes[2:5]), *planes[5:])
    window = jax.tree.map(lambda plane: np.float32(np.pad(plane, halo, "reflect")[None]), draft)
    inside = np.pad(np.ones((16, 24), bool), halo) if halo else None
    found = jax.jit(gg.Network.__call__)(network, window, inside)
    assert_allclose(np.array(found)[:, 0], plain_network(network.weights, draft), atol=1e-3)


@pytest.mark.slow
def test_tiles_leave_no_seam(camera, random):
    method = replace(LEARNED, passes=ONE_PASS, network=random_network(random))
    noisy = np.tile(camera[:21], 2)[:, :301] / 25 + random.normal(size=(21, 301))
    tiled, whole = gg.denoise(noisy, method, 1.0, uncertainty=True), gg.apply(method, noisy, 1.0)
    assert_allclose(tiled.denoised, whole.mean, atol=5e-3)
    assert_allclose(tiled.spatial_std**2, whole.variance, rtol=5e-3)


def test_it_beats_group_with_calibrated_error_bars(camera, random, psnr):
    clean = camera[:120, :120]
    noisy = clean + 25 * random.normal(size=clean.shape)
    learned, group = (gg.denoise(noisy, method, 25, uncertainty=True) for method in (LEARNED, "group"))
    assert psnr(learned.denoised, clean) > psnr(group.denoised, clean) + 0.2
    assert 0.93 < np.mean(np.abs(learned.denoised - clean) < 1.96 * learned.spatial_std) < 0.97


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (300, 1e6), (-1, 5)])
def test_scaling_and_shifting_carry_through(scale, shift, camera, random):
    noisy = camera[:120, :120] + 25 * random.normal(size=(120, 120))
    moved = gg.denoise(noisy * scale + shift, LEARNED, 25 * abs(scale)).denoised
    assert np.std((moved - shift) / scale - gg.denoise(noisy, LEARNED, 25).denoised) < 0.02


def test_a_signal_thousands_of_times_the_noise_loses_nothing(camera, random):
    clean = 200 * ndimage.gaussian_filter(camera[:120, :120].astype(float), 1.0)
    noisy = clean + 5 * random.normal(size=clean.shape)
    learned, group = (np.std(gg.denoise(noisy, method, 5).denoised - clean) for method in (LEARNED, "group"))
    assert learned < 1.005 * group


def test_a_cameras_noise_is_left_to_the_methods_own_passes(random):
    noise = gg.NoiseModel((gg.ChannelNoise(1.0, clumping=2.0),) * 3, opponent=True)
    image, methods = (
        random.normal(size=(24, 24, 3)),
        (replace(LEARNED, passes=ONE_PASS), gg.GroupGP(ONE_PASS)),
    )
    learned, passes = (gg.denoise(image, m, channel_axis=-1, noise=noise) for m in methods)
    assert_allclose(learned.denoised, passes.denoised, atol=0.01)


def test_weights_come_back_and_bad_files_are_named(tmp_path, random):
    network, path = random_network(random), tmp_path / "weights.npz"
    gg.save_network(path, network)
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=2e-3), gg.load_network(path), network)
    arrays = dict(np.load(path))
    for cause, changed in {
        "format 3; upgrade": arrays | {"format_version": 3},
        "do not fit": arrays | {"top1": arrays["top1"][1:]},
        "NaN": arrays | {"top1": np.nan * arrays["top1"]},
        "is damaged": arrays | {"top1": np.array([{}])},
        "not written by": {"values": np.zeros(3)},
    }.items():
        np.savez(path, **changed)
        with pytest.raises(gg.InputError, match=rf"weights\.npz: .*{cause}"):
            gg.load_network(path)


def test_examples_have_unit_noise_whatever_the_images_units(camera):
    small, large = (
        [draw_pair(images, 32, np.random.default_rng(seed)) for seed in range(60)]
        for images in (rescaled(scale * camera[..., None] + scale, 32, None) for scale in (1e-3, 1e3))
    )
    assert np.median([np.std(pair.noisy - pair.clean) for pair in small]) == pytest.approx(1, abs=0.02)
    assert_allclose([pair.noisy for pair in small], [pair.noisy for pair in large], rtol=1e-3, atol=0.02)
