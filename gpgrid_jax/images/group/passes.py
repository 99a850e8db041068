"""The passes of the group GP, in units of the noise, from the whole image down to one group.

A group is a reference patch and its nearest patches. Its pseudo-inputs are those patches in a pilot estimate,
and each pixel of the patch is an output, so one inverse serves them all. With the default kernel, linear plus
constant, one pass is the ridge step of NL-Ridge. Repeating it while the target keeps a falling share of its
noise follows LIChI. Both are by Herbreteau and Kervrann.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

from gpgrid_jax.errors import require
from gpgrid_jax.execution.devices import map_problems
from gpgrid_jax.execution.tiler import Tiler
from gpgrid_jax.execution.tiles import Shape, Tile
from gpgrid_jax.gp.linalg import inverse, matmul, rounding_floor
from gpgrid_jax.grid.filters import correlate
from gpgrid_jax.grid.matching import nearest_patches
from gpgrid_jax.grid.patches import add_patches, outer, read_patches
from gpgrid_jax.images.colour import Rotation, rotate
from gpgrid_jax.images.group.settings import Pass
from gpgrid_jax.images.method import Image

Groups = Float[Array, "groups patches pixels"]


class Passed(NamedTuple):
    """The last pass's estimate, as many earlier ones as were asked for, and the second pass's leverage."""

    estimate: Any
    earlier: tuple[Any, ...]
    leverage: Any


def run_passes(
    passes: tuple[Pass, ...],
    image: Image,
    first_pilot: Image | None,
    unmeasured: Bool[Any, "1 ..."],
    rotation: Rotation,
    own_matches: Bool[Any, " channels"],
    tiler: Tiler,
    remembered: int,
) -> Passed:
    """The passes, in rotated channels. Each layer is as large as the image, so only those wanted are kept."""
    target, leverage = rotate(rotation, image), None
    pilot = target if first_pilot is None else rotate(rotation, first_pilot)
    earlier = (pilot,) * remembered
    for number, step in enumerate(passes):
        for_leverage = number == min(1, len(passes) - 1)
        references = step.references(image.shape[1:], number)
        (residual, *others), _ = tiler.blend(
            _pass_tile, (step, own_matches), (pilot, target), references, means=1 + for_leverage
        )
        leverage, earlier = others[0] if for_leverage else leverage, (*earlier, pilot)[1:]
        del pilot
        pilot = target - residual
        # Where nothing was measured, the estimate is the best target.
        target = step.keep * residual * ~unmeasured + pilot
        del residual
    return Passed(pilot, earlier, leverage)


def _pass_tile(
    settings: tuple[Pass, Bool[Array, " channels"]], windows: tuple[Image, Image], tile: Tile
) -> tuple[tuple[Image, ...], None]:
    """Sums over the patches that cover each pixel: of their weights, weighted residuals and leverages."""
    (step, own_matches), axes = settings, len(tile.sources)
    shape, origin = step.shape(axes), jnp.asarray(tile.origin)
    limits = jnp.stack([-origin, tile.extent - origin - np.array(shape, np.int32)])
    profiles = [
        jnp.exp(-step.taper * np.linspace(-1, 1, size, dtype=windows[0].dtype) ** 2) for size in shape
    ]

    def one_channel(matches: Array, channel: tuple[Array, ...]) -> tuple[Array, tuple[Array, ...]]:
        own, pilot, target = channel
        guide = pilot if step.match_on == "pilot" else target

        def match(_: None, real: Array, references: Array) -> tuple[None, Array]:
            search = shape, step.radius(axes), step.group_size, step.match_step
            return None, nearest_patches(lax.stop_gradient(guide), references, limits, *search)

        def add(sums: tuple[Array, Array], real: Array, corners: Array) -> tuple[tuple[Array, Array], None]:
            groups = (
                read_patches(part, corners, shape).reshape(*corners.shape[:2], -1) for part in (pilot, target)
            )
            residual, noise_variance, leverage = smooth_groups(step, shape, *groups)
            weight = jnp.where(real[:, None], noise_variance**-step.sharpness, 0)
            residual = (residual * weight[..., None]).reshape(*weight.shape, *shape) * outer(profiles)
            # These two are constant over a patch, so one number at its corner is spread afterwards.
            constant = jnp.stack([weight, weight * leverage], -1).reshape(*weight.shape, *[1] * axes, 2)
            return (add_patches(sums[0], corners, residual), add_patches(sums[1], corners, constant)), None

        # A weak channel takes the matches of the one before it.
        matches = lax.cond(own, lambda: tile.scan(match, None, tile.corners)[1], lambda: matches)
        zeros = jnp.zeros_like(guide), jnp.zeros_like(guide, shape=(*guide.shape, 2))
        residual, at_corners = tile.scan(add, zeros, matches)[0]
        padded = jnp.pad(jnp.moveaxis(at_corners, -1, 0), [(0, 0), *((size - 1, 0) for size in shape)])
        weight, leverage = correlate(padded, profiles)
        return matches, (weight, residual, leverage)

    no_matches = jnp.zeros((*np.shape(tile.corners)[:2], step.group_size, axes), jnp.int32)
    return lax.scan(one_channel, no_matches, (own_matches, *windows))[1], None


class Smoothed(NamedTuple):
    """For each patch: target - M target, its row of M's squared length, and that row's diagonal entry."""

    residual: Groups
    noise_variance: Float[Array, "groups patches"]
    leverage: Float[Array, "groups patches"]


def smooth_groups(step: Pass, shape: Shape, pilot: Groups, target: Groups) -> Smoothed:
    """Apply each group's smoother M = I - d C^-1 H to its target patches.

    C = HKH + v I is the covariance of the patches, K is the kernel on their features, and H centres the
    group, which is a constant kernel of unbounded variance. With d = v, M gives the GP's posterior mean.
    """
    identity = np.eye(pilot.shape[1], dtype=pilot.dtype)
    features = _features(step, shape, pilot)
    count = max(features.shape[2], 1)
    if step.kernel is None:
        kernel = matmul(features, features.mT) / count
    else:
        kernel = jax.vmap(step.kernel)(features / count**0.5).astype(pilot.dtype)
    least = 8 * rounding_floor(_diagonals(kernel).sum(1))[:, None, None]
    if step.kernel is not None:  # the linear kernel of centred features is centred already
        kernel = _centred(_centred(kernel).mT)
    precision = inverse(kernel + jnp.maximum(jnp.exp(step.log_noise), least) * identity)
    removal = jnp.exp(step.log_noise + step.log_shrink) * (precision - precision.mean(2, keepdims=True))
    # A common level is not removed anyway, and leaving it out spares float32's digits.
    residual, leverage = matmul(removal, target - target[:, :1]), 1 - _diagonals(removal)
    return Smoothed(residual, jnp.square(removal).sum(2) + 2 * leverage - 1, leverage)


def _features(step: Pass, shape: Shape, pilot: Groups) -> Float[Array, "groups patches features"]:
    """The pseudo-inputs of each group's patches, centred."""
    patches = _centred(pilot) if step.design is None else pilot - pilot.mean((1, 2), keepdims=True)
    patches += step.brightness * patches.mean(2, keepdims=True)
    if step.design is None:
        return patches
    features = map_problems(step.design, patches.reshape(*pilot.shape[:2], *shape))
    require(
        features.shape[:-1] == pilot.shape[:2],
        f"a design must return (patches, features) = ({pilot.shape[1]}, any), not {features.shape[1:]}",
    )
    return _centred(features.astype(pilot.dtype))


def _centred(rows: Float[Array, "groups patches _"]) -> Float[Array, "groups patches _"]:
    return rows - rows.mean(1, keepdims=True)


def _diagonals(matrices: Float[Array, "groups n n"]) -> Float[Array, "groups n"]:
    """As a strided slice, which is several times faster than the gather behind `jnp.diagonal`."""
    count, side, _ = matrices.shape
    return lax.slice(matrices.reshape(count, -1), (0, 0), (count, side * side), (1, side + 1))
