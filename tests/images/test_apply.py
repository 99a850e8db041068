"""`apply`: the image methods under JAX's transformations."""

import os
from dataclasses import dataclass, replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import skimage.data
from numpy.testing import assert_allclose

import gpgrid_jax as gg
from gpgrid_jax import gp

LEVEL = 20.0
RANDOM = np.random.default_rng(0)
CLEAN = skimage.data.astronaut()[90:116, 190:220].astype(float)
COLOUR = CLEAN + LEVEL * RANDOM.normal(size=(2, *CLEAN.shape))
GREY = COLOUR[..., 1]
MASK = (RANDOM.random(CLEAN.shape[:2]) < 0.05) | np.pad(np.ones((5, 6), bool), ((9, 12), (14, 10)))
CASES = {
    "grey": (GREY, None, None),
    "colour": (COLOUR, -1, None),
    "masked": (GREY, None, MASK),
    "masked colour": (COLOUR, -1, MASK),
}
# Compiling takes the time, so each method runs one case. GPGRID_ALL_CASES=1 runs all.
EVERY = [(name, case) for name in ("group", "learned", "patch_fast", "patch", "nl_means") for case in CASES]
SOME = [("group", "masked colour"), ("nl_means", "colour")]
SOME += [
    pytest.param(*case, marks=pytest.mark.slow) for case in [("patch", "grey"), ("patch_fast", "masked")]
]
CHOSEN = EVERY if os.environ.get("GPGRID_ALL_CASES") else SOME


def weighted_ring(weights, squares):
    return gg.designs.ring(squares) * weights


@pytest.mark.parametrize(
    ("name", "case"),
    [*CHOSEN, *((name, "masked") for name in ("gaussian", "mean", "median")), ("patch_fast", "grey")],
)
def test_a_compiled_batch_agrees_with_denoise(name, case):
    (images, axis, mask), method = CASES[case], gg.presets[name]
    found = jax.jit(jax.vmap(lambda image: gg.apply(method, image, LEVEL, axis, mask)))(images)
    for number, image in enumerate(images):
        expected = gg.denoise(image, method, LEVEL, axis, mask, method.probabilistic, fill=True)
        assert_allclose(found.mean[number], expected.denoised, atol=0.005 * LEVEL)
        if method.probabilistic:
            assert_allclose(
                np.sqrt(found.variance[number]), expected.spatial_std, rtol=1e-3, atol=0.005 * LEVEL
            )


@pytest.mark.parametrize(("name", "case"), CHOSEN)
def test_gradients_agree_with_finite_differences(name, case):
    (images, axis, mask), method = CASES[case], gg.presets[name]
    if isinstance(method, gg.PatchGP):  # its hyperparameters are held, and so are settings
        design = (
            jax.tree_util.Partial(weighted_ring, np.linspace(0.5, 1, 8)) if name == "patch" else method.design
        )
        method = replace(method, max_steps=0, kernel=0.8 * gp.SquaredExponential(3.0), design=design)
    weights = RANDOM.normal(size=images[0].shape)

    def loss(point):
        mean, variance, _ = gg.apply(*point, axis, mask)
        return (weights * (mean if variance is None else mean + jnp.sqrt(variance))).sum()

    with jax.enable_x64(True):
        point, evaluate = (method, images[0], np.float64(LEVEL)), jax.jit(jax.value_and_grad(loss))
        leaves, structure = jax.tree.flatten(jax.tree.map(np.asarray, point))
        slopes = jax.tree.leaves(evaluate(jax.tree.unflatten(structure, leaves))[1])
        for chosen in (
            range(len(leaves) - 2),
            [len(leaves) - 2],
            [len(leaves) - 1],
        ):  # settings, image, level
            steps = [1e-7 * RANDOM.normal(size=leaf.shape) * (i in chosen) for i, leaf in enumerate(leaves)]
            ahead, behind = (
                evaluate(
                    jax.tree.unflatten(structure, [a + way * b for a, b in zip(leaves, steps, strict=True)])
                )[0]
                for way in (1, -1)
            )
            expected = sum(np.vdot(slope, step) for slope, step in zip(slopes, steps, strict=True))
            assert expected == pytest.approx(float(ahead - behind) / 2, rel=1e-3, abs=0)


@pytest.mark.slow
def test_a_fits_gradient_is_that_of_its_hyperparameters_held():
    method, image = gg.PatchGP(patch_size=8, overlap=2), GREY[0, :8, :8]

    @jax.jit
    def slope(method):
        def loss(image):
            found = gg.apply(method, image, LEVEL)
            return jnp.square(found.mean - 100).sum(), found.diagnostics.model.kernel

        return jax.grad(loss, has_aux=True)(image)

    fitted, kernel = slope(method)
    held = replace(method, max_steps=0, kernel=jax.tree.map(jnp.squeeze, kernel))
    assert_allclose(fitted, slope(held)[0], atol=1e-3 * np.abs(fitted).max())


def test_training_steps_compile_once_and_lower_the_loss():
    method, optimiser, traces = gg.GroupGP((gg.Pass(4, 8, 4, 3, log_noise=-3),)), optax.adam(0.2), []

    @jax.jit
    def step(method, state):
        traces.append(None)
        error = jax.value_and_grad(
            lambda m: jnp.square(gg.apply(m, GREY[0], LEVEL).mean - CLEAN[..., 1]).mean()
        )
        loss, gradient = error(method)
        updates, state = optimiser.update(gradient, state)
        return optax.apply_updates(method, updates), state, loss

    state, losses = optimiser.init(method), []
    for _ in range(12):
        method, state, loss = step(method, state)
        losses.append(loss)
    assert len(traces) == 1 and losses[-1] < 0.7 * losses[0]
    assert np.mean((gg.denoise(GREY[0], method, LEVEL).denoised - CLEAN[..., 1]) ** 2) < 0.7 * losses[0]


@pytest.mark.parametrize("name", gg.presets)
def test_new_values_of_the_leaves_keep_a_presets_structure_and_types(name):
    method = gg.presets[name]
    moved = jax.tree.map(lambda leaf: jnp.asarray(leaf) * 0.9, method)
    assert jax.tree.structure(moved) == jax.tree.structure(method)
    assert [*map(jax.typeof, jax.tree.leaves(moved))] == [*map(jax.typeof, jax.tree.leaves(method))]


@pytest.mark.parametrize("name", ["learned", "patch_fast", "patch", "nl_means"])
def test_the_methods_lower_for_accelerators(name, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "tpu")
    function = jax.jit(lambda method, image: gg.apply(method, image, LEVEL, -1, MASK).mean)
    module = jax.export.export(jax.jit(partial(function, gg.presets[name])), platforms=["cuda", "tpu"])(
        COLOUR[0, :, :, :2]
    )
    assert "lapack" not in module.mlir_module() and "DEFAULT" not in module.mlir_module()


def test_stacks_signals_channel_positions_and_zero_noise_follow_denoise():
    for image, level, axis in (
        (COLOUR.transpose(0, 3, 1, 2), [LEVEL, 0, 5], 1),
        (GREY, LEVEL, None),
        (GREY[0, 0], LEVEL, None),
        (COLOUR[0, 0].T, LEVEL, 0),
    ):
        method = gg.NLMeans(1, 2)
        assert_allclose(
            gg.apply(method, image, level, axis).mean,
            gg.denoise(image, method, level, axis).denoised,
            atol=0.01,
        )


@pytest.mark.slow
def test_flat_and_tied_channels_have_finite_gradients():
    method, image = gg.GroupGP((gg.Pass(4, 8, 4, 3, log_noise=-1),)), np.zeros((12, 12, 3), np.float32)
    slopes = jax.grad(lambda *point: sum(part.sum() for part in gg.apply(*point, 1.0, -1)[:2]), (0, 1))(
        method, image
    )
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(slopes))


@dataclass(frozen=True)
class TowardsNext(gg.Method):
    share: float = 0.25
    halo = 1

    def filter(self, window, observed):
        return window + self.share * (jnp.roll(window, -1, 1) - window)


def test_a_users_filter_is_tiled_without_seams():
    image = RANDOM.normal(size=(150, 300))
    expected = 0.75 * image + 0.25 * np.pad(image, 1, "reflect")[1:-1, 2:]
    assert_allclose(gg.denoise(image, TowardsNext(), 1.0).denoised, expected, atol=1e-5)
    assert_allclose(gg.apply(TowardsNext(), image, 1.0).mean, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("group", GREY[0]), "needs noise_std"),
        (("group", COLOUR[0], 1.0), "ambiguous"),
        (("group", GREY[0], [1.0, 2.0]), "one number or 1"),
        (("mean", GREY[0], 1.0, None, MASK[1:]), "mask's shape"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(gg.InputError, match=message):
        gg.apply(*arguments)
