"""The passes of the group GP, and the loop that runs them.

Repeating a pass while the target keeps a falling share of its noise follows LIChI
(Herbreteau and Kervrann).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from jaxtyping import Int

from gpgrid_jax.errors import check_choices, check_whole, require
from gpgrid_jax.grid.patches import lattice
from gpgrid_jax.images.group_pass import Constants, Geometry, Sums


@dataclass(frozen=True)
class Pass:
    """One pass. Nothing here depends on the noise level or the data's scale.

    Attributes:
        patch_size: Side of a patch, in pixels.
        group_size: Patches in a group.
        stride: Spacing of the reference patches.
        search_radius: How far from its reference a patch may lie.
        log_noise: ln v, where v is the kernel's noise variance over the input's.
        log_shrink: ln (d / v) in the smoother I - d C^-1. Zero gives the GP's posterior mean; the first pass
            needs more, because its pilot still holds the noise.
        keep: The share of what this pass removes that stays in the next target.
        sharpness: An estimate's weight is its noise variance to the power of minus this.
        taper: Weights fall as exp(-taper rho^2), at rho half-widths from the patch's centre.
        brightness: How much more than its other features a patch's mean counts in the kernel.
        match_on: Which image patches are compared in.
    """

    patch_size: int
    group_size: int
    stride: int
    search_radius: int
    log_noise: float
    log_shrink: float = 0.0
    keep: float = 0.0
    sharpness: float = 1.0
    taper: float = 1.0
    brightness: float = 0.0
    match_on: Literal["pilot", "target"] = "target"

    def __post_init__(self) -> None:
        check_whole(self, patch_size=(2, 16), search_radius=(1, 48))
        check_whole(
            self, stride=(1, self.patch_size), group_size=(2, min(256, (self.search_radius + 1) ** 2))
        )
        check_choices(self)
        require(all(map(math.isfinite, self.values)), f"a pass's constants must be finite, not {self.values}")

    @property
    def geometry(self) -> Geometry:
        return Geometry(self.patch_size, self.group_size, self.search_radius)

    @property
    def values(self) -> list[float]:
        return [getattr(self, name) for name in Constants._fields]

    @property
    def constants(self) -> Constants:
        return Constants(*np.array(self.values, np.float32))

    def fits(self, shape: tuple[int, ...]) -> bool:
        """Whether an image has enough candidates for a group, even in its corners."""
        spans = [min(self.search_radius, length - self.patch_size) + 1 for length in shape]
        return min(spans) > 0 and math.prod(spans) >= self.group_size

    def references(self, index: int, shape: tuple[int, ...]) -> list[Int[np.ndarray, " n"]]:
        """The rows and the columns of reference patches. The lattice moves from pass to pass."""
        return [lattice(length, self.patch_size, self.stride, 3 * index % self.stride) for length in shape]

    def locate(
        self, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, ...], capacity: int, batch: int
    ) -> tuple[Int[np.ndarray, "batches batch 2"], int, Int[np.ndarray, "2 2"]]:
        """The last three fields of a `Piece` whose window starts a search radius before these references."""
        origin = np.array([rows[0], columns[0]]) - self.search_radius
        corners = np.stack(np.meshgrid(rows, columns, indexing="ij"), axis=-1).reshape(-1, 2) - origin
        limits = np.stack([-origin, np.array(shape) - self.patch_size - origin])
        batches = np.resize(corners, (-(-capacity // batch), batch, 2))
        return batches.astype(np.int32), len(corners), limits.astype(np.int32)


# (index of the pass, whether its leverage is needed, guide, pilot, target) -> sums over the whole image,
# which the caller may overwrite.
SumPass = Callable[[int, bool, Any, Any, Any], Sums]


def run_passes(
    noisy: Any,
    passes: Sequence[Pass],
    constants: Sequence[Constants],
    sum_pass: SumPass,
    missing: Any,
    uncertainty: bool,
) -> tuple[Any, Any]:
    """The last pass's estimate, and the second's leverage if wanted. Patches match on the first channel.

    The arrays may be NumPy's or JAX's. Augmented assignments reuse NumPy's memory and are pure in JAX.
    """
    pilot = target = noisy
    leverage = None
    for index, (step, values) in enumerate(zip(passes, constants, strict=True)):
        wanted = uncertainty and index == min(1, len(passes) - 1)
        guide = (pilot if step.match_on == "pilot" else target)[0]
        weight, removed, own_weight = sum_pass(index, wanted, guide, pilot, target)
        removed /= weight
        if wanted:
            own_weight /= weight
            leverage = own_weight
        del weight, pilot, guide
        pilot = target - removed
        removed *= values.keep
        if missing is not None:
            removed *= ~missing  # nothing was measured there, so the estimate is the best target
        removed += pilot
        target = removed
    return pilot, leverage
