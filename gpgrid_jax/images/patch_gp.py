"""The patch GP of Liu (2007): one GP per overlapping square patch, with neighbours as pseudo-inputs."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from gpgrid_jax import gp
from gpgrid_jax.errors import check_choices, check_whole, require
from gpgrid_jax.grid import designs
from gpgrid_jax.grid.estimate import Estimate, Planes
from gpgrid_jax.grid.neighbourhoods import window_at
from gpgrid_jax.grid.patches import blend_weights, lattice
from gpgrid_jax.grid.pieces import Tick, add_into, cut, map_pieces, on_cpu
from gpgrid_jax.images import patch_kernels
from gpgrid_jax.images.patch_model import Patch, Solution, pose, solve

if TYPE_CHECKING:
    import optax

_PATCHES_TO_SHARE_FROM = 64
# Device memory to allow for each entry of a covariance. The default kernel takes 17, `per_dimension` more.
_BYTES_PER_ENTRY = 150


class PatchFits(NamedTuple):
    """Each patch's fit, indexed (channel, patch row, patch column); `tops` and `lefts` place the patches.

    The model and its evidence refer to the patch scaled to mean 0 and variance 1. With the default kernel the
    `hyperparameters` are the amplitude and the lengthscales of coordinates and pseudo-inputs.
    """

    tops: Int[np.ndarray, " rows"]
    lefts: Int[np.ndarray, " cols"]
    model: gp.Model
    negative_log_evidence: Float[np.ndarray, "channels rows cols"]
    steps: Int[np.ndarray, "channels rows cols"]
    converged: Bool[np.ndarray, "channels rows cols"]
    failures: Int[np.ndarray, "channels rows cols"]

    @property
    def hyperparameters(self) -> Float[np.ndarray, "channels rows cols p"]:
        leaves = jax.tree.leaves(self.model.kernel)
        return np.concatenate([leaf.reshape(*self.steps.shape, -1) for leaf in leaves], axis=-1)


@dataclass(frozen=True)
class PatchGP:
    """Settings of the patch GP. The defaults are the thesis's method.

    Attributes:
        patch_size: Side of a patch, in pixels. An exact fit costs its sixth power per patch.
        overlap: Pixels shared by neighbouring patches.
        radius: How far a neighbourhood reaches.
        design: Turns neighbourhoods into pseudo-inputs; see `gpgrid_jax.grid.designs`.
        coordinates: False leaves the pixel's position out of its inputs.
        kernel: See `gpgrid_jax.images.patch_kernels`.
        fit_noise: Fit each patch's noise level, starting from the one given.
        fit: The evidence to fit on. The prediction is always exact.
        block_size: Side of the blocks; Nystrom uses as many inducing points as a block has pixels.
        warm_start: Start an exact fit from the fit on blocks.
        optimiser: Any optax optimiser, or None for `gp.average_information()`.
        max_steps: The most steps of each fit.
        tolerance: A fit stops when it expects to gain fewer nats than this.
        prior_std: Width of log-normal priors around the kernel's starting values, or None for no prior.
        blend: How overlapping estimates are averaged.
        shared: What patches learn from each other: a "trend" of local means as their prior mean, or one set
            of kernel "hyperparameters", the median of a sample's fits.
    """

    patch_size: int = 30
    overlap: int = 6
    radius: int = 1
    design: designs.Design = designs.ring
    coordinates: bool = True
    kernel: patch_kernels.KernelRecipe = patch_kernels.squared_exponential
    fit_noise: bool = False
    fit: Literal["exact", "blocks", "nystrom"] = "exact"
    block_size: int = 10
    warm_start: bool = True
    optimiser: "optax.GradientTransformation | None" = None
    max_steps: int = 40
    tolerance: float = 0.05
    prior_std: float | None = None
    blend: Literal["mean", "tapered"] = "mean"
    shared: Literal["nothing", "trend", "hyperparameters"] = "nothing"

    uses_noise: ClassVar[bool] = True
    probabilistic: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_whole(
            self, patch_size=(2, 64), overlap=(0, 64), radius=(1, 7), block_size=(2, 64), max_steps=(1, 10**6)
        )
        check_choices(self)
        size, overlap = self.patch_size, self.overlap
        require(overlap < size, f"overlap ({overlap}) must be smaller than patch_size ({size})")
        require(self.tolerance >= 0, f"tolerance must not be negative, but is {self.tolerance}")
        require(
            self.prior_std is None or self.prior_std > 0, f"prior_std must be positive, not {self.prior_std}"
        )
        require(callable(self.design) and callable(self.kernel), "design and kernel must be functions")
        require(
            not self.fit_noise or self.shared != "hyperparameters", "shared hyperparameters need fixed noise"
        )

    def patch_at(self, plane: Float[np.ndarray, "h w"], top: int, left: int) -> Patch:
        """One patch of a plane in units of the noise, for `patch_model.pose`."""
        size = self.patch_size
        inside = np.outer(top + np.arange(size) < plane.shape[0], left + np.arange(size) < plane.shape[1])
        trend = _local_means(plane, top, left, size) if self.shared == "trend" else np.zeros(inside.shape)
        return Patch(window_at(plane, top, left, size, self.radius), inside, trend.astype(plane.dtype))

    def estimate(self, planes: Planes, uncertainty: bool, tick: Tick) -> Estimate:
        size = self.patch_size
        tops, lefts = (lattice(length, size, size - self.overlap) for length in planes.shape[1:])
        places = list(itertools.product(range(len(planes)), tops, lefts))
        kernel = self._typical_kernel(planes, places) if self.shared == "hyperparameters" else None
        weights = blend_weights(size, self.blend)
        mean, variance, total = (np.zeros(planes.shape, planes.dtype) for _ in range(3))
        fits, done = [], 0
        for solved in self._solve_all(planes, places, kernel):
            here = places[done : done + len(solved.mean)]
            for (channel, top, left), patch_mean, patch_variance in zip(here, *solved[:2], strict=True):
                for sums, values in ((mean, patch_mean), (variance, patch_variance), (total, 1.0)):
                    add_into(sums[channel], top, left, weights * values)
            fits.append(jax.tree.map(np.copy, solved.fit))  # a view would keep the whole chunk alive
            done += len(here)
            tick(len(here) / len(places))
        shape = (len(planes), len(tops), len(lefts))
        maps = jax.tree.map(lambda *parts: np.concatenate(parts).reshape(shape + parts[0].shape[1:]), *fits)
        mean /= total
        variance /= total
        return Estimate(mean, variance if uncertainty else None, PatchFits(tops, lefts, *maps))

    def _solve_all(self, planes: Planes, places: list[Any], kernel: gp.Kernel | None) -> Iterator[Solution]:
        """The patches' solutions, a chunk at a time."""
        chunk = _chunk_size(self, len(places))
        starts = range(0, len(places), chunk)

        def piece(start: int) -> tuple[Patch, int, gp.Kernel | None]:
            patches = [self.patch_at(planes[c], top, left) for c, top, left in places[start : start + chunk]]
            empty = patches[0]._replace(inside=np.zeros_like(patches[0].inside))  # its fit ends at once
            padded = patches + [empty] * (chunk - len(patches))
            return jax.tree.map(lambda *parts: np.stack(parts), *padded), len(patches), kernel

        for start, solved in zip(starts, map_pieces(solve_chunk, self, map(piece, starts)), strict=True):
            yield jax.tree.map(lambda part, start=start: part[: len(places) - start], solved)

    def _typical_kernel(self, planes: Planes, places: list[Any]) -> gp.Kernel:
        chosen = np.random.default_rng(0).permutation(len(places))[:_PATCHES_TO_SHARE_FROM]
        kernels = [
            solved.fit.model.kernel for solved in self._solve_all(planes, [places[i] for i in chosen], None)
        ]
        return jax.tree.map(lambda *parts: np.median(np.concatenate(parts), axis=0), *kernels)


PATCH_FAST = PatchGP(
    patch_size=16,
    overlap=6,
    radius=2,
    design=designs.pilot,
    fit="blocks",
    block_size=8,
    tolerance=0.3,
    blend="tapered",
)


def solve_chunk(settings: PatchGP, patches: Patch, used: int, kernel: gp.Kernel | None) -> Solution:
    """Only the first `used` patches are solved; the rest fill out the chunk's fixed shape."""
    # On a CPU a design sees one patch at a time, so that any LAPACK call in it is unbatched (see `whitener`).
    problems = jax.lax.map(lambda patch: pose(settings, patch), patches, batch_size=None if on_cpu() else 0)
    batch = _cpu_batch(settings) if on_cpu() else len(problems.y)
    count = len(problems.y) // batch
    batches = jax.tree.map(lambda part: part.reshape(count, batch, *part.shape[1:]), problems)
    lanes = None if on_cpu() else max(1, 2**25 // settings.patch_size**4)
    # Under `jit`, finding the result's shape does not trace the fit a second time.
    solve_batch = jax.jit(jax.vmap(lambda problem: solve(settings, problem, kernel, lanes)))
    shapes = solve_batch.eval_shape(jax.tree.map(lambda part: part[0], batches))

    def store(i: Array, solved: Solution) -> Solution:
        found = solve_batch(jax.tree.map(lambda part: part[i], batches))
        return jax.tree.map(lambda whole, part: whole.at[i].set(part), solved, found)

    blank = jax.tree.map(lambda part: jnp.zeros((count, *part.shape), part.dtype), shapes)
    solved = jax.lax.fori_loop(0, -(-used // batch), store, blank)
    return jax.tree.map(lambda part: jax.lax.collapse(part, 0, 2), solved)


def _chunk_size(settings: PatchGP, patches: int) -> int:
    """Patches in one call. An accelerator solves them together, so it has a few sizes to choose from."""
    entries = settings.patch_size**4
    if on_cpu():
        return _cpu_batch(settings) * max(1, 2**21 // entries // _cpu_batch(settings))
    memory = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 2**33)
    wanted = next(size for size in (32, 128, 512) if size >= min(patches, 512))
    return max(1, min(wanted, memory // (_BYTES_PER_ENTRY * entries)))


def _cpu_batch(settings: PatchGP) -> int:
    """Patches under one `vmap`: as many covariance matrices as suit a core's cache."""
    return max(1, min(512, 2**16 // settings.patch_size**4))


def _local_means(
    plane: Float[np.ndarray, "h w"], top: int, left: int, size: int
) -> Float[np.ndarray, "size size"]:
    """At each pixel of a patch, a mean that reaches a patch's width into its neighbours on every side."""
    around = cut(plane, top - size, left - size, (3 * size, 3 * size), np.nan)
    tent = np.maximum(size - np.abs(np.arange(size, 2 * size)[:, None] - np.arange(3 * size)), 0)
    return tent @ np.nan_to_num(around) @ tent.T / np.maximum(tent @ ~np.isnan(around) @ tent.T, 1)
