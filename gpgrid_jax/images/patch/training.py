"""Train a design's weights through the patch GP."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, ArrayLike, Float

from gpgrid_jax.errors import Count, Positive, checked, require
from gpgrid_jax.execution import devices
from gpgrid_jax.execution.tiles import reflected
from gpgrid_jax.grid.filters import trim
from gpgrid_jax.grid.learned import is_weight
from gpgrid_jax.grid.neighbourhoods import neighbourhoods
from gpgrid_jax.grid.patches import side_in
from gpgrid_jax.images.patch.model import PatchGP, blend_weights, pose, solve
from gpgrid_jax.pytrees import Settings

Objective = Literal["error", "evidence", "pilot"]

# Added to a patch's squared error, in noise variances, before its log is taken. Without it flat patches rule.
_LEAST_ERROR = 0.2
# How often each side of a training patch is an image's border, where neighbourhoods are mirrored.
_AT_BORDER = 1 / 8
# Training stops after this many steps in a row with no sound patch.
_PATIENCE = 10


class Trained(NamedTuple):
    """The `method` with its trained design, and each step's mean loss."""

    method: PatchGP
    losses: Float[np.ndarray, " steps"]


def train_design(
    method: PatchGP,
    images: Sequence[ArrayLike],
    noise_std: float | tuple[float, float],
    objective: Objective = "error",
    *,
    steps: int = 1000,
    batch_size: int = 4,
    optimiser: optax.GradientTransformation | None = None,
    seed: int = 0,
) -> Trained:
    """Train the floating-point leaves of `method.design` on random patches, turned and mirrored.

    Each patch's kernel is fitted as in `denoise`, and held while the gradient is taken.

    Args:
        method: A patch GP whose design is a pytree, such as `neural_design()` or an Equinox or Flax module.
        images: Signals, images or volumes of one channel each.
        noise_std: The noise's level, in the images' units. Clean images may have a range, sampled evenly in
            its logarithm.
        objective: "error" adds noise to clean images, and lowers the log of each patch's squared error.
            "evidence" takes noisy images, and lowers their negative log evidence per pixel. "pilot" is a
            cheap start for "error": it runs no GP, and fits 9 features to the clean 3 x 3 square, or 25 to
            the 5 x 5.
        steps: How many updates to make.
        batch_size: How many patches each one sees.
        optimiser: Any optax optimiser. The default is Muon, at a rate that falls from 0.002 to zero.
        seed: Of the patches and their noise.

    Returns:
        The trained `method`, and the `losses`.

    Example:
        >>> start = gg.PatchGP(patch_size=6, overlap=2, design=gg.linear_design(1, 2), max_steps=0)
        >>> stripes = 50 * np.sin(np.indices((32, 32)).sum(0) / 2)
        >>> method, losses = gg.train_design(start, [stripes], noise_std=10, steps=3)
        >>> method.design.linear.shape, losses.shape
        ((8, 2), (3,))
    """
    require(isinstance(method, PatchGP), f"method must be a PatchGP, not {method!r}")
    checked("objective", objective, Objective)
    steps, batch_size = checked("steps", steps, Count), checked("batch_size", batch_size, Count)
    levels = [checked("noise_std", level, Positive) for level in np.ravel(noise_std)]
    require(
        len(levels) in (1, 2 - (objective == "evidence")),
        "noise_std must be one level, or a range for clean images",
    )
    arrays = _checked_images(method, images)
    method.check_design(arrays[0].ndim)
    weights, with_weights = _split(method)
    plan = _Plan(method, objective, _muon(steps) if optimiser is None else optimiser)
    state, random, losses = plan.optimiser.init(weights), np.random.default_rng(seed), np.empty(steps)
    for number in range(steps):
        patches = [_draw(random, method, arrays, levels, objective) for _ in range(batch_size)]
        batch = tuple(map(np.stack, zip(*patches, strict=True)))
        weights, state, losses[number] = devices.compiled(_step)(plan, weights, state, batch)
        lately = losses[max(number + 1 - _PATIENCE, 0) : number + 1]
        hopeful = len(lately) < min(steps, _PATIENCE) or np.isfinite(lately).any()
        require(hopeful, "training gave NaN: check the design and its gradient, or lower the learning rate")
    return Trained(with_weights(jax.device_get(weights)), losses)


@dataclass(frozen=True)
class _Plan(Settings):
    """As a pytree, so that training the same kind of design again compiles nothing."""

    method: PatchGP
    objective: Objective
    optimiser: Any


@cache
def _muon(steps: int) -> optax.GradientTransformation:
    return optax.contrib.muon(optax.cosine_decay_schedule(0.002, steps))


def _step(plan: _Plan, weights: list[Array], state: Any, batch: Any) -> tuple[list[Array], Any, Array]:
    with_weights = _split(plan.method)[1]

    def one_patch(patch: Any) -> tuple[Array, list[Array]]:
        loss, slopes = jax.value_and_grad(lambda w: _loss(with_weights(w), plan.objective, *patch))(weights)
        # A few patches fit badly, and give gradients far longer than the others', or none.
        length = optax.tree.norm(slopes)
        sound = jnp.isfinite(loss + length)
        clipped = [jnp.where(sound, slope / jnp.maximum(length, 1), 0) for slope in slopes]
        return jnp.where(sound, loss, jnp.nan), clipped

    losses, slopes = devices.map_problems(one_patch, batch)
    updates, state = plan.optimiser.update([slope.mean(0) for slope in slopes], state, weights)
    return optax.apply_updates(weights, updates), state, jnp.nanmean(losses)


def _loss(method: PatchGP, objective: Objective, noisy: Array, clean: Array, sources: Array) -> Array:
    """Of one patch with its halo, in units of the noise."""
    axes, nowhere = noisy.ndim, jnp.zeros(noisy.shape, bool)
    problem = pose(method, noisy, nowhere, ~nowhere, 0 * noisy, list(sources))
    position, features = jnp.split(problem.x, [axes * method.coordinates], axis=1)
    if objective == "pilot":
        reach = round(features.shape[1] ** (1 / axes)) // 2
        square = (2 * reach + 1) ** axes == features.shape[1] and reach <= method.radius
        require(
            square,
            f"a pilot has a feature for each pixel of a square within the radius, not {features.shape[1]}",
        )
        truth = trim(clean, method.radius - reach, axes) - problem.level[0]
        truth = neighbourhoods(
            truth, jnp.zeros(truth.shape, bool), [jnp.arange(n) for n in truth.shape], reach
        )
        return jnp.log(
            jnp.square(features * problem.scale - truth.reshape(features.shape)).mean() + _LEAST_ERROR
        )
    if method.max_steps:
        # The fitted lengthscale undoes any change in the features' spread, so the gradient must ask for none.
        spread = jnp.sqrt(features.var(0).sum() + 1e-12)
        problem = problem._replace(
            x=jnp.hstack([position, features * jax.lax.stop_gradient(spread) / spread])
        )
    posterior, fit = solve(method, axes, problem)
    if objective == "evidence":
        return fit.negative_log_evidence / len(problem.y)
    error = jnp.square(posterior.mean - trim(clean, method.radius, axes).ravel())
    return jnp.log(jnp.average(error, weights=blend_weights(method, axes).ravel()) + _LEAST_ERROR)


def _draw(
    random: np.random.Generator,
    method: PatchGP,
    images: list[np.ndarray],
    levels: list[float],
    objective: Objective,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A random patch's arguments for `_loss`."""
    image, radius = images[random.integers(len(images))], method.radius
    axes, side = image.ndim, _side(method, image.ndim)
    image = np.flip(
        image.transpose(random.permutation(axes).tolist()), tuple(np.flatnonzero(random.random(axes) < 0.5))
    )
    patch = image[tuple(slice(at, at + side) for at in random.integers(np.array(image.shape) - side + 1))]
    clean = (patch - patch.mean(dtype=float)) / np.exp(
        random.uniform(np.log(min(levels)), np.log(max(levels)))
    )
    noisy = clean if objective == "evidence" else clean + random.standard_normal(clean.shape)
    shifts = random.choice([-radius, 0, radius], axes, p=[_AT_BORDER, 1 - 2 * _AT_BORDER, _AT_BORDER])
    sources = np.array([reflected(shift, side, side) for shift in shifts.tolist()], np.int32)
    return noisy[np.ix_(*sources)].astype(np.float32), clean[np.ix_(*sources)].astype(np.float32), sources


def _side(method: PatchGP, axes: int) -> int:
    return side_in(axes, method.patch_size) + 2 * method.radius


def _checked_images(method: PatchGP, images: Any) -> list[np.ndarray]:
    arrays = [np.asarray(image) for image in ([images] if getattr(images, "ndim", 3) < 3 else images)]
    require(
        len({image.ndim for image in arrays}) == 1 and arrays[0].ndim,
        "images must be a list of arrays with as many axes each",
    )
    for number, image in enumerate(arrays):
        side = _side(method, image.ndim)
        require(
            min(image.shape) >= side,
            f"image {number} is {image.shape}, but must be one channel of at least {side} a side",
        )
        require(np.isfinite(image).all(), f"image {number} has missing or infinite pixels")
    return arrays


def _split(method: PatchGP) -> tuple[list[Array], Any]:
    """The design's floating-point leaves, and a function from new values of them to the method."""
    leaves, structure = jax.tree.flatten(method.design)
    free = [i for i, leaf in enumerate(leaves) if is_weight(leaf)]
    require(
        free, "the design has no weights: make it a pytree, as jax.tree_util.Partial(function, weights) is"
    )

    def with_weights(weights: list[Any]) -> PatchGP:
        new = dict(zip(free, weights, strict=True))
        return replace(
            method, design=jax.tree.unflatten(structure, (new.get(i, x) for i, x in enumerate(leaves)))
        )

    return [jnp.asarray(leaves[i], jnp.float32) for i in free], with_weights
