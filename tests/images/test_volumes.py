"""Axes by name, and planes that are denoised together."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, stats

import gpgrid_jax as gg
from experiments.volume_scores import brief_spots
from gpgrid_jax.images.depth import depth_for, plane_change
from gpgrid_jax.images.layout import layout_of
from gpgrid_jax.images.noise.rician import amplitude
from gpgrid_jax.images.panning import steadied

FIELD = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(12, 36, 40)), 2.5)
CLEAN = 100 + 60 * np.tanh(2 * FIELD / FIELD.std())
NOISY = CLEAN + 25 * np.random.default_rng(2).normal(size=CLEAN.shape)
ONE_PASS = gg.GroupGP(volume_passes=(gg.Pass(4, 8, 4, 2, -1.0, depth=2, search_depth=1),))


def test_a_volume_beats_its_planes_with_honest_error_bars(psnr):
    result = gg.denoise(NOISY, axes="zyx", uncertainty=True, depth=4)
    assert psnr(result.denoised, CLEAN) > psnr(gg.denoise(NOISY).denoised, CLEAN) + 1.5
    assert 0.9 < np.mean(np.abs(result.denoised - CLEAN) < 1.96 * result.spatial_std) < 0.995


def test_the_depth_follows_how_alike_the_planes_are(camera, random):
    noise = random.normal(size=(8, 100, 100))
    assert depth_for(plane_change(camera[:100, :100] / 25 + noise)) == 8
    assert 1 < depth_for(plane_change(NOISY / 25)) < 8
    unrelated = np.array(
        [np.rot90(camera, turn)[s, s] for turn in range(4) for s in (np.s_[:100], np.s_[100:])]
    )
    together, apart = (gg.denoise(unrelated + 25 * noise, noise_std=25, axes=axes) for axes in ("zyx", "nyx"))
    assert together.depth == 1
    assert_allclose(together.denoised, apart.denoised, atol=0.5)


def test_a_spot_in_one_frame_stays_there():
    kept = brief_spots(5, side=48)
    assert kept["Together"] > 0.85 * kept["Plane by plane"] and abs(kept["Frames beside"]) < 0.05


def test_a_still_film_is_as_good_as_its_mean_and_keeps_what_moves(camera, random, psnr):
    clean = np.array([camera[:48, :96]] * 12, float)
    clean[:, 20:26, 80:86] += 60 * np.sin(np.arange(12))[:, None, None]
    noisy = clean + 25 * random.normal(size=clean.shape)
    film = gg.denoise(noisy, noise_std=25, axes="tyx", depth=8).denoised
    mean = gg.denoise(noisy.mean(0), noise_std=25 / 12**0.5).denoised
    assert psnr(film[5, :, :48], clean[5, :, :48]) > psnr(mean[:, :48], clean[5, :, :48]) - 0.5
    assert np.ptp(film[:, 21:25, 81:85].mean((1, 2))) > 80


def test_a_pan_is_found_and_taken_out(camera, random, psnr):
    corners = np.cumsum(random.integers([8, -3], [14, 4], (8, 2)), axis=0) + np.array([0, 30])
    clean = np.array([camera[top : top + 64, left : left + 64] for top, left in corners], float)
    noisy = clean + 25 * random.normal(size=clean.shape)
    shots, _ = steadied(noisy / 25)
    assert len(shots) > 1
    for shot in shots:
        assert_allclose(np.diff(shot.corners, axis=0), np.diff(corners[shot.frames], axis=0), atol=1)
        assert_array_equal(shot.off_canvas(shot.on_canvas(noisy)), noisy[shot.frames])
    levels, mask = np.full((64, 64), 25.0), random.random(clean.shape) < 0.01
    method = gg.GroupGP(volume_passes=(gg.Pass(6, 16, 6, 3, -1.3, 1.25),))
    film, stack = (
        gg.denoise(noisy, method, levels, mask=mask, axes=axes, fill=True, resolution=1, depth=2).denoised
        for axes in ("tyx", "zyx")
    )
    assert psnr(film, clean) > psnr(stack, clean) + 0.5
    assert steadied(np.array([np.rot90(camera[:64, :64], turn) for turn in range(4)]) / 25) is None


@pytest.mark.parametrize("axes", ["xzcy", "CZYX", "yxnz"])
def test_axes_may_come_in_any_order(axes):
    source = np.stack([NOISY, NOISY[::-1] + 40])
    order = ["czyx".index(letter) for letter in axes.lower().replace("n", "c")]
    found = gg.denoise(source.transpose(order), ONE_PASS, 25, axes=axes, depth=2).denoised
    expected = [gg.denoise(volume, ONE_PASS, 25, axes="zyx", depth=2).denoised for volume in source]
    assert_allclose(found, np.transpose(expected, order), atol=0.05)


def test_apply_takes_axes_and_gives_what_denoise_does():
    mask = np.random.default_rng(0).random(NOISY.shape) < 0.03
    expected = gg.denoise(NOISY, ONE_PASS, 25, mask=mask, axes="zyx", depth=2, fill=True).denoised
    found = jax.jit(lambda volume: gg.apply(ONE_PASS, volume, 25, mask=mask.T, axes="xyz").mean)(NOISY.T)
    assert_allclose(found.T, expected, atol=0.25)


def test_a_layout_gives_back_what_it_arranged(random):
    for _ in range(50):
        axes = "".join(
            random.permutation(list("x" + "".join(random.choice(list("tzycnm"), 3, replace=False))))
        )
        values = random.normal(size=random.integers(1, 4, 4))
        layout = layout_of(values, None, axes)
        assert_array_equal(layout.as_given(layout.arranged(values)), values)


@pytest.mark.parametrize(
    ("axes", "cause"), [("yx", "one letter for each"), ("yyx", "repeats"), ("nmc", "at least one")]
)
def test_axes_that_do_not_fit_are_refused(axes, cause):
    with pytest.raises(gg.InputError, match=cause):
        gg.denoise(NOISY, axes=axes)


def test_an_xarray_comes_back_as_one():
    xarray = pytest.importorskip("xarray")
    given = xarray.DataArray(NOISY.T, {"x": np.arange(40) / 2}, ("x", "y", "time"), attrs={"unit": "K"})
    found = gg.denoise(given, ONE_PASS, 25, depth=2).denoised
    assert (found.dims, found.attrs) == (given.dims, given.attrs) and found.x.equals(given.x)
    assert_allclose(found.values.T, gg.denoise(NOISY, ONE_PASS, 25, axes="tyx", depth=2).denoised, atol=0.05)


def test_the_rician_mean_is_inverted_as_scipy_defines_it():
    amplitudes = np.array([1.0, 3.0, 20.0])
    assert_allclose(amplitude(7 * stats.rice.mean(amplitudes), None, 7.0)[0], 7 * amplitudes, rtol=0.003)


def test_a_magnitude_image_loses_its_bias(random):
    clean = np.where(np.arange(40) < 20, 0, CLEAN)
    noisy = np.hypot(clean + random.normal(0, 20, clean.shape), random.normal(0, 20, clean.shape))
    result = gg.denoise(noisy, axes="zyx", rician=True, depth=4)
    assert result.noise_std == pytest.approx(20, rel=0.08)
    assert result.denoised[..., :18].mean() < 4
