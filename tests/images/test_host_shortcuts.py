"""The quick forms of the work around a method, against plain ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from gpgrid_jax.grid.gaps import fill_gaps
from gpgrid_jax.images import resolution
from gpgrid_jax.images.arrays import scaled
from gpgrid_jax.images.noise.impulses import mended
from gpgrid_jax.images.quantiles import quantile


@pytest.mark.parametrize("length", [1, 2, 9, 28])
def test_quantiles_are_numpys(length, random):
    values = random.normal(size=(3, length))
    for share in (0.0, 0.1, 0.5, 0.997, 1.0):
        assert_allclose(quantile(values, share), np.quantile(values, share, axis=1))


@pytest.mark.parametrize("shape", [(1, 31), (37, 2), (41, 59)])
def test_rings_and_box_sums_are_the_plain_ones(shape, random):
    energy = random.exponential(size=shape)
    down, across = np.indices(shape) / np.reshape(shape, (2, 1, 1))
    rings = (resolution._RINGS * np.sqrt(np.hypot(down, across))).astype(int)
    spectrum, runs = resolution._ring_spectrum(energy, 0.0)
    assert (np.tile(np.arange(runs.shape[1]), len(runs)).repeat(runs.ravel()) == rings.ravel()).all()
    for ring in np.unique(rings):
        assert spectrum[ring] == pytest.approx(
            max(energy[rings == ring].mean(), energy[rings >= ring].mean())
        )
    assert_allclose(resolution._box_sums(energy), 25 * ndimage.uniform_filter(energy, 5))


def test_impulses_are_filled_as_gaps_are(random):
    plane, impulses = random.normal(size=(20, 30)), random.random((20, 30)) < 0.1
    impulses[0, 0] = impulses[-1, 7] = True
    assert_allclose(mended(plane, impulses), fill_gaps(plane[None], impulses[None])[0])


@pytest.mark.parametrize(
    ("dtype", "centre"), [("u1", 100.5), ("f4", 2**23 + 0.5), ("f8", 1e12), ("i4", 2.0**30)]
)
def test_scaling_keeps_the_digits_of_values_far_from_zero(dtype, centre):
    values = (int(centre) + np.arange(-3, 4)).astype(dtype)
    assert_allclose(
        scaled(values, centre, 0.3, np.empty(7, "f4")), (np.float64(values) - centre) / 0.3, rtol=1e-6
    )
