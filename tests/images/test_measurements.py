"""Noise that is uneven, correlated, sparse or absent, and channels that are not colours."""

import numpy as np
import pytest
import skimage.data
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import gpgrid_jax as gg
from experiments import uneven_noise
from experiments._measurements import best_blur

PICTURE = skimage.data.camera()[40:232, 160:352].astype(float)
CASES = {case[0]: case for case in uneven_noise.cases(PICTURE, np.random.default_rng(0))}


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def filaments(random, side=160):
    """A picture that optics have blurred, with a mean of 1."""
    field = ndimage.gaussian_filter(random.normal(size=(side, side)), 9)
    picture = ndimage.gaussian_filter(np.exp(-np.square(6 * field / field.std())), 2)
    return picture / picture.mean()


@pytest.mark.parametrize("name", CASES)
def test_uneven_and_correlated_noise_is_removed_about_as_well_as_when_told(name):
    scores = uneven_noise.scores(*CASES[name])
    assert scores["Over told"] < 1.15 and scores["Error"] < 0.75 * scores["Noisy"]
    assert scores["Covered"] > 0.9


@pytest.mark.parametrize("photons", [0.02, 0.3, 2.0])
def test_sparse_photons_keep_their_flux(photons, random):
    clean = photons * filaments(random)
    counts = random.poisson(clean).astype(np.uint16)
    denoised = gg.denoise(counts).denoised
    assert denoised.sum() == pytest.approx(counts.sum(), rel=0.005)
    # This blur is chosen with the truth, which counts for much when there are only 500 photons.
    assert rms(denoised - clean) < -(1.2 if photons < 0.1 else 1) * best_blur(
        counts, lambda blurred: -rms(blurred - clean)
    )


def test_a_dim_picture_is_denoised_at_the_resolution_it_holds(random):
    clean = 10 * ndimage.gaussian_filter(random.normal(size=(160, 160)), 4)
    noisy = clean + 2 * random.normal(size=clean.shape)
    chosen, full = (gg.denoise(noisy, noise_std=2, resolution=resolution) for resolution in (None, 1))
    assert chosen.resolution < 1 == full.resolution
    assert rms(chosen.denoised - clean) < 0.97 * rms(full.denoised - clean)


def test_a_spot_finer_than_the_rest_of_the_picture_stays(random):
    spot = np.zeros((160, 160))
    spot[80, 80] = 8 * 2 * np.pi
    noisy = ndimage.gaussian_filter(spot, 1) + random.normal(size=spot.shape)
    assert gg.denoise(noisy, noise_std=1).denoised[80, 80] > 4.5


@pytest.mark.parametrize("channels", [2, 3])
def test_an_empty_channel_does_not_show_its_neighbour(channels, random):
    noisy = 15 * random.normal(size=(channels, 96, 96))
    noisy[0] += PICTURE[:96, :96]
    assert_allclose(gg.denoise(noisy, channel_axis=0).denoised[1], gg.denoise(noisy[1]).denoised, atol=0.05)


def test_only_colours_are_joint_unless_asked(astronaut, random):
    noisy = astronaut + 20 * random.normal(size=astronaut.shape)
    default, joint, apart = (
        gg.denoise(noisy, "group", 20, -1, joint=j).denoised for j in (None, True, False)
    )
    assert_allclose(default, joint, atol=0.05)
    assert_allclose(apart[..., 1], gg.denoise(noisy[..., 1], noise_std=20).denoised, atol=0.05)


def test_masks_labels_and_dithers_have_no_noise(random):
    mask = PICTURE > 100
    labels = ndimage.label(ndimage.gaussian_filter(random.normal(size=mask.shape), 3) > 0.03)[0]
    for image in (mask, labels, 255 * (random.uniform(0, 255, mask.shape) < PICTURE)):
        result = gg.denoise(image)
        assert_array_equal(result.denoised, image)
        assert str(result.noise) == "no noise"


@pytest.mark.parametrize("noise_std", [None, 15])
def test_exact_zeros_around_an_object_stay_zero(noise_std, random):
    inside = np.hypot(*(np.indices(PICTURE.shape) - 96)) < 70
    denoised = gg.denoise(
        inside * (PICTURE + 15 * random.normal(size=inside.shape)), noise_std=noise_std
    ).denoised
    assert not denoised[~inside].any()
    assert rms((denoised - PICTURE)[inside]) < 8


def test_a_real_horizontal_line_is_no_stripe(random):
    clean = np.zeros((128, 128))
    clean[60] = 60
    result = gg.denoise(clean + random.normal(0, 10, clean.shape) + random.normal(0, 6, (128, 1)))
    assert result.noise.channels[0].stripes == pytest.approx((6, 0), abs=2)
    assert result.denoised[60].mean() > 45 and np.delete(result.denoised, 60, 0).mean(1).std() < 2.5


def test_stray_pixels_go_and_point_sources_stay(random):
    clean = np.zeros((160, 160))
    clean[20::40, 20::40] = 12 * 2 * np.pi * 1.2**2
    clean = ndimage.gaussian_filter(clean, 1.2)
    stray = (random.random(clean.shape) < 0.004) * (clean < 0.01) * random.choice([-9, 9, 30], clean.shape)
    result = gg.denoise(clean + stray + random.normal(size=clean.shape))
    assert result.noise.channels[0].impulses
    assert np.abs(result.denoised[stray != 0]).max() < 1.5
    assert result.denoised[20::40, 20::40].mean() > 9.5


def test_a_camera_is_described_as_on_its_data_sheet(random):
    photons = PICTURE**2 / 400 * (PICTURE > 40)
    noisy = 2.0 * random.poisson(photons) + 100 + 3 * random.normal(size=photons.shape)
    (found,), (given,) = (
        m.channels
        for m in (gg.estimate_noise(noisy), gg.NoiseModel.poisson_gaussian(2, baseline=100, read_noise=3))
    )
    for noise in (found, given):
        assert (noise.gain, noise.baseline, noise.read_noise) == pytest.approx((2, 100, 3), rel=0.15)


def test_a_map_of_the_noise_serves_every_plane_and_its_zeros_are_kept(random):
    std = np.where(np.arange(64) < 20, 0.0, 15.0) * np.ones((64, 1))
    noisy = PICTURE[:64, :64] + std * random.normal(size=(2, 64, 64))
    denoised = gg.denoise(noisy, noise_std=std).denoised
    assert_array_equal(denoised[..., :20], noisy[..., :20])
    assert rms((denoised - PICTURE[:64, :64])[..., 20:]) < 7.1
    with pytest.raises(gg.InputError, match="noise map's shape"):
        gg.denoise(noisy, noise_std=std[:9])
