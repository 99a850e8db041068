"""The GP of one patch: scale it, fit it, predict it (Liu 2007, sections 3.2 to 3.4)."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from gpgrid_jax import gp
from gpgrid_jax.errors import InputError
from gpgrid_jax.grid.neighbourhoods import Window, neighbourhoods
from gpgrid_jax.grid.patches import block_members

if TYPE_CHECKING:
    from gpgrid_jax.images.patch_gp import PatchGP

OFFSET_VARIANCE = 36.0


class Patch(NamedTuple):
    """A patch with its margin, in units of the noise; which pixels lie in the image; and a prior mean."""

    window: Window
    inside: Bool[ArrayLike, "size size"]
    trend: Float[ArrayLike, "size size"]


class Problem(NamedTuple):
    """A patch as regression data, scaled to mean 0 and variance 1, and the model that fitting starts from."""

    model: gp.Model
    x: Float[Array, "pixels inputs"]
    y: Float[Array, " pixels"]
    level: Float[Array, "*pixels"]
    scale: Float[Array, ""]


class Solution(NamedTuple):
    mean: Float[Array, "size size"]
    variance: Float[Array, "size size"]
    fit: gp.Fit


def pose(settings: "PatchGP", patch: Patch) -> Problem:
    """The regression problem of one patch."""
    size, radius = settings.patch_size, settings.radius
    values = jnp.asarray(patch.window.values)
    y = jnp.where(patch.inside, values[radius:-radius, radius:-radius], jnp.nan).ravel()
    mean = jnp.nan_to_num(jnp.nanmean(y))
    # A flat patch has no spread of its own; a little of the noise's serves.
    scale = jnp.fmax(jnp.nanstd(y), 0.1)
    pseudo = settings.design(neighbourhoods(patch.window._replace(values=(values - mean) / scale), radius))
    if pseudo.ndim != 2 or len(pseudo) != size * size:
        raise InputError(
            f"a design must return (pixels, features) = ({size * size}, any), not {pseudo.shape}"
        )
    position = (np.indices((size, size)).reshape(2, -1).T - (size - 1) / 2) / np.arange(size).std()
    used = 2 if settings.coordinates else 0
    x = jnp.hstack([position[:, :used].astype(y.dtype), pseudo.astype(y.dtype)])
    model = gp.Model(settings.kernel(range(used), range(used, x.shape[1])), 1 / scale, OFFSET_VARIANCE)
    trend = jnp.ravel(patch.trend)
    level = trend + jnp.nan_to_num(jnp.nanmean(y - trend))
    return Problem(
        jax.tree.map(lambda leaf: jnp.asarray(leaf, y.dtype), model), x, (y - level) / scale, level, scale
    )


def solve(
    settings: "PatchGP", problem: Problem, kernel: gp.Kernel | None = None, lanes: int | None = None
) -> Solution:
    """The posterior of one patch, in units of the noise. With a `kernel`, nothing is fitted.

    `lanes` is for the exact fit, as in `gp.fit`; the others are too small to fill an accelerator.
    """
    if kernel is None:
        fitted = _fit(settings, problem, lanes)
    else:
        model = problem.model._replace(kernel=kernel)
        value = gp.negative_log_evidence(model, problem.x, problem.y)
        fitted = gp.Fit(model, value, jnp.array(0), jnp.array(True), jnp.array(0))
    mean, variance = gp.posterior(fitted.model, problem.x, problem.y)
    # If even the best model does not factorise, the measurements stand.
    sound = jnp.isfinite(mean).all() & jnp.isfinite(variance).all()
    mean = jnp.where(sound, mean, jnp.nan_to_num(problem.y)) * problem.scale + problem.level
    variance = jnp.where(sound, variance * jnp.square(problem.scale), 1.0)
    shape = (settings.patch_size,) * 2
    return Solution(
        mean.reshape(shape), variance.reshape(shape), fitted._replace(failures=fitted.failures + ~sound)
    )


def _fit(settings: "PatchGP", problem: Problem, lanes: int | None) -> gp.Fit:
    size, start = settings.patch_size, problem.model
    prior: dict[str, Any] = {"prior": start, "prior_std": settings.prior_std} if settings.prior_std else {}
    fit: Callable[..., gp.Fit] = partial(
        gp.fit,
        x=problem.x,
        y=problem.y,
        optimiser=settings.optimiser,
        fit_noise=settings.fit_noise,
        max_steps=settings.max_steps,
        tolerance=settings.tolerance,
        **prior,
    )
    if settings.fit == "nystrom":
        spread = np.random.default_rng(0).permutation(size * size)
        return fit(start, evidence=gp.Nystrom(spread[: settings.block_size**2]))
    blocks = gp.Blocks(block_members(size, settings.block_size))
    if settings.fit == "blocks":
        return fit(start, evidence=blocks)
    if settings.warm_start and size > settings.block_size:
        start = fit(start, evidence=blocks).model
    return fit(start, lanes=lanes)
