"""The mathematics of the patch GP (Liu 2007, sections 3.2 to 3.4), from the whole image down to one patch."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from gpgrid_jax import gp
from gpgrid_jax.errors import NonNegative, Range, require
from gpgrid_jax.execution import devices
from gpgrid_jax.execution.tiler import Tiler
from gpgrid_jax.execution.tiles import Patches, Tile, reflected, window
from gpgrid_jax.grid import designs
from gpgrid_jax.grid.filters import correlate, trim
from gpgrid_jax.grid.learned import LearnedDesign
from gpgrid_jax.grid.neighbourhoods import neighbourhoods
from gpgrid_jax.grid.patches import add_patches, block_members, lattice, outer, read_patches, side_in
from gpgrid_jax.images.method import Estimate, Image, Mask, Method, require_finite
from gpgrid_jax.images.patch import kernels

# The kernel's constant term, as in the thesis.
_OFFSET_VARIANCE = 36.0
_PATCHES_TO_SHARE_FROM = 64


class PatchFits(NamedTuple):
    """Each patch's fit, indexed (channel, patch row, patch column).

    The model and its evidence refer to the patch scaled to mean 0 and variance 1.

    Attributes:
        starts: The patches' first indices along each axis. In an image these are also `tops` and `lefts`.
        model: The fitted models. With the default kernel their `hyperparameters` are the amplitude, and the
            lengthscales of the coordinates and of the pseudo-inputs.
        negative_log_evidence: As in `gp.Fit`, and so are `steps`, `converged` and `failures`.
    """

    starts: tuple[Int[Any, " _"], ...]
    model: gp.Model
    negative_log_evidence: Float[Any, "channels *lattice"]
    steps: Int[Any, "channels *lattice"]
    converged: Bool[Any, "channels *lattice"]
    failures: Int[Any, "channels *lattice"]

    tops = property(lambda self: self.starts[0])  # type: ignore[misc]
    lefts = property(lambda self: self.starts[-1])  # type: ignore[misc]

    @property
    def hyperparameters(self) -> Float[Any, "..."]:
        leaves = [leaf.reshape(*self.steps.shape, -1) for leaf in jax.tree.leaves(self.model.kernel)]
        return self.steps.__array_namespace__().concat(leaves, axis=-1)


class Problem(NamedTuple):
    """A patch as regression data, y = (pixels - `level`) / `scale`, and the model to start fitting from."""

    model: gp.Model
    x: Float[Array, "pixels inputs"]
    y: Float[Array, " pixels"]
    level: Float[Array, " pixels"]
    scale: Float[Array, ""]


@dataclass(frozen=True)
class PatchGP(Method):
    """The patch GP: one GP per overlapping patch. The defaults are the thesis's method, the preset `patch`.

    Sizes are an image's; a signal's patches and blocks hold as many samples as these squares.

    Args:
        patch_size: The side of a patch, in pixels. An exact fit costs its sixth power per patch.
        overlap: How many pixels neighbouring patches share.
        radius: How far a neighbourhood reaches.
        design: Turns neighbourhoods into pseudo-inputs; see `designs`.
        coordinates: False leaves the pixel's position out of its inputs.
        kernel: The kernel that fitting starts from, on the coordinates followed by the pseudo-inputs; or a
            function that makes one, as those in `gpgrid_jax.images.patch.kernels` do.
        fit_noise: Fit each patch's noise level, starting from the one given.
        fit: The evidence to fit on. The prediction is always exact.
        block_size: The side of the blocks. Nystrom uses as many inducing points as a block has pixels.
        warm_start: Start an exact fit from the fit on blocks.
        optimiser: Any optax optimiser, or None for `gp.average_information()`.
        max_steps: The most steps of each fit. With 0 the kernel is used as it is, and takes gradients.
        tolerance: A fit stops when it expects to gain fewer nats than this.
        prior_std: The width of log-normal priors around the kernel's starting values, or None for no prior.
        blend: How overlapping estimates are averaged: with equal weights, or with a sine window.
        shared: What patches learn from each other: a "trend" of local means as their prior mean, or one set
            of kernel "hyperparameters", the median of a sample's fits.
        sees_centre: Allow a design that reads the pixel itself. Fitting then learns to copy the noise.

    Example:
        >>> method = gg.PatchGP(patch_size=8, overlap=2, design=gg.designs.cross, warm_start=False)
        >>> noise = np.random.default_rng(0).normal(size=(14, 20))
        >>> gg.denoise(noise, method, noise_std=1).diagnostics.hyperparameters.shape
        (1, 2, 3, 3)
    """

    patch_size: Annotated[int, Range(2, 64)] = 30
    overlap: Annotated[int, Range(0, 64)] = 6
    radius: Annotated[int, Range(1, 7)] = 1
    design: designs.Design = designs.ring
    coordinates: bool = True
    kernel: gp.Kernel | kernels.KernelRecipe = kernels.squared_exponential
    fit_noise: bool = False
    fit: Literal["exact", "blocks", "nystrom"] = "exact"
    block_size: Annotated[int, Range(2, 64)] = 10
    warm_start: bool = True
    optimiser: Any = None
    max_steps: Annotated[int, Range(0, 10**6)] = 40
    tolerance: NonNegative = 0.1
    prior_std: Annotated[float | None, Range(0, exclusive=True)] = None
    blend: Literal["mean", "tapered"] = "mean"
    shared: Literal["nothing", "trend", "hyperparameters"] = "nothing"
    sees_centre: bool = False

    probabilistic: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        size, overlap = self.patch_size, self.overlap
        require(overlap < size, f"overlap ({overlap}) must be smaller than patch_size ({size})")
        require(callable(self.design) and callable(self.kernel), "design and kernel must be functions")
        require(
            not self.fit_noise or self.shared != "hyperparameters", "shared hyperparameters need fixed noise"
        )

    def run(self, image: Image, missing: Mask, tiler: Tiler, uncertainty: bool) -> Estimate:
        xp, extent, axes = image.__array_namespace__(), image.shape[1:], image.ndim - 1
        size, stride = (side_in(axes, n) for n in (self.patch_size, self.patch_size - self.overlap))
        if not isinstance(image, jax.core.Tracer):
            self.check_design(axes)
        trend = tiler.map(_trend_tile, self, (image, missing), size) if self.shared == "trend" else None
        # An exact fit finds the posterior at the measured pixels, which is enough if all are.
        whole = self.fit == "exact" and min(extent) >= size and not isinstance(image, jax.core.Tracer)
        layers = image, None if whole and not missing.any() else missing, trend

        def solve_all(method: PatchGP, stride: int) -> Estimate:
            starts = tuple(lattice(length, size, stride) for length in extent)
            patches = Patches(
                starts, (size,) * axes, (stride,) * axes, (self.radius,) * axes, size ** (2 * axes)
            )
            means, fits = tiler.blend(_solve_tile, method, layers, patches, 1 + uncertainty)
            fits = jax.tree.map(lambda part: xp.moveaxis(part, axes, 0), fits)
            require_finite(means[0], "the design gave NaN or infinite pseudo-inputs")
            if not isinstance(image, jax.core.Tracer):
                require(
                    xp.isfinite(fits.negative_log_evidence).mean() >= 0.5,
                    "most patches could not be fitted: the kernel must give a valid covariance",
                )
            return Estimate(means[0], means[1] if uncertainty else None, PatchFits(starts, *fits))

        if self.shared != "hyperparameters":
            return solve_all(self, stride)
        sparse = max(stride, int((math.prod(extent) / _PATCHES_TO_SHARE_FROM) ** (1 / axes)))
        sample = solve_all(self, sparse).diagnostics.model.kernel
        typical = jax.tree.map(lambda leaf: xp.median(leaf, axis=tuple(range(image.ndim))), sample)
        return solve_all(replace(self, kernel=typical, max_steps=0), stride)

    def check_design(self, axes: int) -> None:
        """Refuse a design that reads the pixel itself, unless `sees_centre`. Ours do so only when told to."""
        source = getattr(getattr(self.design, "func", self.design), "__module__", None)
        if self.sees_centre or source in (designs.__name__, LearnedDesign.__module__):
            return
        shape = side_in(axes, self.patch_size) ** axes, *[2 * self.radius + 1] * axes
        squares, others = np.random.default_rng(0).standard_normal((2, *shape), np.float32)
        centre = slice(None), *[self.radius] * axes
        moved = squares.copy()
        moved[centre] = others[centre]
        before, after = (np.asarray(devices.compiled(_features)(self, each)) for each in (squares, moved))
        require(
            # Rounding passes, as in a sum less the centre. So does NaN, which has its own message.
            not np.linalg.norm(after - before) > 1e-3 * np.linalg.norm(before),
            "the design reads the pixel at its centre, so fitting would copy the noise: leave that pixel "
            "out, as designs.ring does, or set sees_centre",
        )

    def problem_at(self, image: Float[Any, "*space"], corner: tuple[int, ...]) -> Problem:
        """The regression problem of the patch at this corner of a complete image, in units of the noise."""
        side = side_in(image.ndim, self.patch_size) + 2 * self.radius
        sources = [reflected(at - self.radius, side, n) for at, n in zip(corner, image.shape, strict=True)]
        values = window(image, sources)
        nowhere = np.zeros(values.shape, bool)
        return devices.compiled(pose)(self, values, nowhere, ~nowhere, 0 * values, sources)


# Its settings come from experiments/calibration/images.py.
PATCH_FAST = PatchGP(
    patch_size=16, radius=2, design=designs.pilot, fit="blocks", block_size=8, tolerance=0.3, blend="tapered"
)


def _trend_tile(method: PatchGP, windows: tuple[Image, Mask], tile: Tile) -> Float[Array, "channels ..."]:
    """A mean with triangular weights that reaches a patch's width on every side."""
    size, observed = side_in(len(tile.sources), method.patch_size), ~windows[1] & tile.inside()
    taps = [size - np.abs(np.arange(-size, size + 1.0))] * len(tile.sources)
    total, weight = correlate(jnp.stack([windows[0] * observed, observed.astype(windows[0].dtype)]), taps)
    return total / jnp.maximum(weight, 1)


def blend_weights(method: PatchGP, axes: int) -> Float[np.ndarray, "..."]:
    """How much each pixel of a patch counts where patches overlap."""
    size = side_in(axes, method.patch_size)
    profile = np.sin(np.pi * (np.arange(size) + 0.5) / size) if method.blend == "tapered" else np.ones(size)
    return outer([profile] * axes)


def _solve_tile(method: PatchGP, windows: tuple[Any, ...], tile: Tile) -> tuple[tuple[Image, ...], gp.Fit]:
    """Sums over the patches that cover each pixel, of weights, means and variances; and each patch's fit.

    The windows are the values, the mask (None to `solve` them as `complete`) and the trend (or None).
    """
    axes, radius = len(tile.sources), method.radius
    size = side_in(axes, method.patch_size)
    weights, side = blend_weights(method, axes).astype(windows[0].dtype), size + 2 * radius

    def one_channel(channel: tuple[Any, ...]) -> tuple[tuple[Array, ...], gp.Fit]:
        values, missing, trend = channel
        complete = missing is None
        missing = jnp.zeros(values.shape, bool) if complete else missing
        layers = values, missing, tile.inside(), jnp.zeros_like(values) if trend is None else trend

        def problem(patch: tuple[Array, Array]) -> Problem:
            real, first = patch[0], patch[1] - radius
            values, missing, inside, trend = (read_patches(layer, first, (side,) * axes) for layer in layers)
            sources = [
                jax.lax.dynamic_slice_in_dim(line, at, side)
                for line, at in zip(tile.sources, first, strict=True)
            ]
            return pose(method, values, missing, inside & real, trend, sources)  # an empty fit ends at once

        def add(sums: tuple[Array, ...], real: Array, corners: Array) -> tuple[tuple[Array, ...], gp.Fit]:
            problems = devices.map_problems(problem, (real, corners))
            posteriors, fits = jax.vmap(partial(solve, method, axes, complete=complete))(problems)
            weight = real.reshape(-1, *[1] * axes) * weights
            parts = weight, *(weight * part.reshape(weight.shape) for part in posteriors)
            return tuple(map(add_patches, sums, [corners] * 3, parts, strict=True)), fits

        return tile.scan(add, (jnp.zeros_like(values),) * 3, tile.corners)

    sums, fits = jax.lax.map(one_channel, windows)
    return sums, jax.tree.map(lambda part: jnp.moveaxis(part, 0, 2), fits)


def pose(
    method: PatchGP, values: Array, missing: Array, inside: Array, trend: Array, sources: list[Any]
) -> Problem:
    """One patch as a regression problem.

    Args:
        method: The settings.
        values: The patch, with a halo of `method.radius`, as the next three have.
        missing: True where a value is only a first guess.
        inside: False past the image's borders.
        trend: The prior mean.
        sources: For each axis, the image's index behind each of the patch's.
    """
    axes, size = values.ndim, len(values) - 2 * method.radius
    y, observed, trend = (
        trim(part, method.radius, axes).ravel() for part in (values, inside & ~missing, trend)
    )
    shares = jnp.where(observed.any(), observed, True).astype(y.dtype)  # inside a gap, the guesses serve
    shares /= shares.sum()
    mean = shares @ y
    # A flat patch has no spread of its own; a little of the noise's serves.
    scale = jnp.sqrt(jnp.maximum(shares @ jnp.square(y - mean), 0.01))
    pseudo = _features(method, neighbourhoods((values - mean) / scale, missing, sources, method.radius))
    position = (np.indices((size,) * axes).reshape(axes, -1).T - (size - 1) / 2) / np.arange(size).std()
    used = axes * method.coordinates
    x = jnp.hstack([position[:, :used].astype(y.dtype), pseudo.astype(y.dtype)])
    kernel = method.kernel
    if not isinstance(kernel, gp.Kernel):
        kernel = kernel(range(used), range(used, x.shape[1]))
    model = jax.tree.map(
        lambda leaf: jnp.asarray(leaf, y.dtype), gp.Model(kernel, 1 / scale, _OFFSET_VARIANCE)
    )
    level = trend + shares @ (y - trend)
    return Problem(model, x, jnp.where(observed, (y - level) / scale, jnp.nan), level, scale)


def _features(method: PatchGP, squares: designs.Squares) -> designs.Features:
    pseudo, pixels = method.design(squares), len(squares)
    fits = pseudo.ndim == 2 and len(pseudo) == pixels
    require(fits, f"a design must return (pixels, features) = ({pixels}, any), not {pseudo.shape}")
    return pseudo


def solve(
    method: PatchGP, axes: int, problem: Problem, complete: bool = False
) -> tuple[gp.Posterior, gp.Fit]:
    """Fit a patch with this many axes. Returns its posterior in units of the noise, and the fit.

    `complete` promises that no pixel is missing and no gradient is wanted, which saves work.
    """
    fitted, known = _fit(method, axes, problem)
    mean, variance = known if complete and known else gp.posterior(fitted.model, problem.x, problem.y)
    # If even the best model does not factorise, the measurements stand.
    sound = jnp.isfinite(mean).all() & jnp.isfinite(variance).all()
    mean = jnp.where(sound, mean, jnp.nan_to_num(problem.y)) * problem.scale + problem.level
    # But not if the design is at fault: that must not pass for a result.
    mean = jnp.where((jnp.isfinite(problem.x).all(1) | jnp.isnan(problem.y)).all(), mean, jnp.nan)
    variance = jnp.where(sound, variance * jnp.square(problem.scale), 1.0)
    return gp.Posterior(mean, variance), fitted._replace(failures=fitted.failures + ~sound)


def _fit(method: PatchGP, axes: int, problem: Problem) -> tuple[gp.Fit, gp.Posterior | None]:
    """The fit, and the posterior at the observed pixels if fitting has found it."""
    from gpgrid_jax.gp.fitting import fit_with_posterior  # optax is slow to load, and most runs need none

    (start, x, y, *_), (size, block) = (
        problem,
        (side_in(axes, n) for n in (method.patch_size, method.block_size)),
    )
    if not method.max_steps:
        return gp.Fit(
            start, gp.negative_log_evidence(start, x, y), jnp.array(0), jnp.array(True), jnp.array(0)
        ), None
    options = {name: getattr(method, name) for name in ("optimiser", "fit_noise", "max_steps", "tolerance")}
    if method.prior_std is not None:
        options |= {"prior": start, "prior_std": method.prior_std}
    if method.fit == "nystrom":
        inducing = np.random.default_rng(0).permutation(len(y))[: block**axes]
        return gp.fit(start, x, y, evidence=gp.Nystrom(inducing), **options), None
    blocks = gp.Blocks(block_members(size, block, axes))
    if method.fit == "blocks":
        return gp.fit(start, x, y, evidence=blocks, **options), None
    if method.warm_start and size > block:
        start = gp.fit(start, x, y, evidence=blocks, **options).model
    return fit_with_posterior(start, x, y, lanes=devices.lanes(len(y) ** 2), **options)
