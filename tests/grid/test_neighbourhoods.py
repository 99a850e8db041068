import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

import gpgrid_jax as gg
from gpgrid_jax.execution.tiles import reflected, window
from gpgrid_jax.grid import designs
from gpgrid_jax.grid.filters import correlate, neighbour_median
from gpgrid_jax.grid.gaps import fill_gaps
from gpgrid_jax.grid.neighbourhoods import neighbourhoods
from gpgrid_jax.grid.patches import block_members, lattice

SQUARES = np.random.default_rng(0).normal(size=(30, 5, 5)).astype(np.float32)
WIDTHS = {
    "none": 0,
    "ring": 24,
    "cross": 8,
    "dilated_ring": 8,
    "gaussian_weighted": 24,
    "sorted_ring": 24,
    "principal_components": 6,
    "pilot": 24,
}


@pytest.mark.parametrize(("shape", "radius"), [((4, 4), 1), ((4, 4), 3), ((4,), 2), ((3, 2, 4), 1)])
def test_no_pixel_meets_itself_among_its_neighbours(shape, radius):
    sources = [reflected(-radius, length + 2 * radius, length) for length in shape]
    rings = jax.jit(lambda values: designs.ring(neighbourhoods(values, values < 0, sources, radius)))
    for pixel, image in enumerate(np.eye(np.prod(shape), dtype=np.float32)):
        found = np.asarray(rings(window(image.reshape(shape), sources)))
        assert found.any() and not found[pixel].any()


@pytest.mark.parametrize("shape", [(700,), (300, 40), (9, 300, 40)])
@pytest.mark.parametrize("count", [3, 9, 31])
def test_separable_filters_match_scipy(shape, count):
    random = np.random.default_rng(count)
    expected, taps = (values := random.normal(size=shape)), random.normal(size=(len(shape), count))
    for axis, weights in enumerate(taps):
        expected = ndimage.correlate1d(expected, weights, axis, mode="constant")
    assert_allclose(correlate(np.pad(values, count // 2), taps), expected, atol=1e-9)


@pytest.mark.parametrize("shape", [(1, 50), (2, 30, 41), (1, 9, 20, 11)])
def test_gaps_are_filled_from_their_surroundings_in_numpy_and_jax_alike(shape):
    ramp = np.indices(shape, np.float32)[-1]
    missing = (np.abs(ramp - 5) < 3) | (np.random.default_rng(0).random(shape) < 0.2)
    filled = fill_gaps(np.where(missing, np.nan, ramp), missing)
    assert_allclose(filled[~missing], ramp[~missing])
    assert_allclose(filled, ramp, atol=4)
    assert_allclose(jax.jit(fill_gaps)(ramp, missing), filled, atol=1e-4)


@pytest.mark.parametrize(("name", "width"), WIDTHS.items())
def test_designs_leave_the_centre_out(name, width):
    design, changed = jax.jit(getattr(designs, name)), SQUARES.copy()
    changed[:, 2, 2] += 5
    assert design(SQUARES).shape == (30, width)
    assert_allclose(design(changed), design(SQUARES))


def test_the_sorted_ring_ignores_turning():
    assert_allclose(designs.sorted_ring(np.rot90(SQUARES, axes=(1, 2))), designs.sorted_ring(SQUARES))


def test_lattices_and_blocks_cover_every_pixel():
    random = np.random.default_rng(0)
    for _ in range(200):
        length, size = random.integers(1, 60), random.integers(2, 20)
        stride = random.integers(1, size + 1)
        starts = lattice(length, size, stride, random.integers(stride))
        assert set((starts[:, None] + np.arange(size)).ravel()) == set(range(max(length, size)))
        members = block_members(size, stride + 1, axes := random.integers(1, 4))
        assert sorted(members[members >= 0]) == list(range(size**axes))


def test_designs_are_there_before_anything_else_is_imported(monkeypatch):
    monkeypatch.delitem(vars(gg.grid), "designs")
    assert gg.__getattr__("designs").ring(np.ones((2, 3, 3))).shape == (2, 8)


@pytest.mark.parametrize("median", [neighbour_median, jax.jit(neighbour_median, static_argnums=1)])
def test_the_median_of_no_neighbours_is_infinite(median):
    assert_allclose(median(np.array([np.nan, 3, np.nan, 5]), 1), [np.inf, 4])
