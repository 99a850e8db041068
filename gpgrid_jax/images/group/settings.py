"""The settings of the group GP's steps. None depends on the noise level or on the data's scale."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from gpgrid_jax.errors import Range, require
from gpgrid_jax.execution.tiles import Patches, Shape
from gpgrid_jax.gp.kernels import Kernel
from gpgrid_jax.grid.designs import Design
from gpgrid_jax.grid.patches import lattice, side_in
from gpgrid_jax.pytrees import Settings


@dataclass(frozen=True)
class Pass(Settings):
    """One pass of the group GP. Sizes are an image's; a signal's patches hold as many samples as these.

    Args:
        patch_size: The side of a patch, in pixels.
        group_size: How many patches a group holds.
        stride: The spacing of the reference patches.
        search_radius: How far from its reference a patch may lie.
        log_noise: ln v, where v is the kernel's noise variance over the input's.
        log_shrink: ln (d / v) in the smoother I - d C^-1. Zero gives the GP's posterior mean; the first pass
            needs more, because its pilot still holds the noise.
        keep: The share of this pass's residual that stays in the next target.
        sharpness: An estimate's weight is its noise variance to the power of minus this.
        taper: Weights fall as exp(-taper rho^2), at rho half-widths from the patch's centre.
        brightness: How much more than its other features a patch's mean counts in the kernel.
        match_on: Which image patches are compared in.
        depth: In a volume, how many planes a patch spans. Its sides shrink to keep about as many pixels.
        search_depth: In a volume, how many planes from its reference a patch may lie.
        design: Turns a group's patches of the pilot, `(patches, *shape)` less their common mean, into
            `(patches, features)`; see `designs`. None takes every pixel.
        kernel: A kernel on those features. They are in units of the noise, centred, and divided by the root
            of their number, so a distance is a root mean square. It is not fitted. None is `gp.Linear()`.
        match_step: Patches are compared on every so-manyth diagonal, which is enough once they are smooth.

    Example:
        >>> step = gg.Pass(patch_size=6, group_size=16, stride=4, search_radius=8, log_noise=-1.0)
        >>> len(jax.tree.leaves(step))
        6
    """

    patch_size: Annotated[int, Range(2, 16)]
    group_size: Annotated[int, Range(2, 256)]
    stride: Annotated[int, Range(1, 16)]
    search_radius: Annotated[int, Range(1, 48)]
    log_noise: float
    log_shrink: float = 0.0
    keep: float = 0.0
    sharpness: float = 1.0
    taper: float = 1.0
    brightness: float = 0.0
    match_on: Literal["pilot", "target"] = "target"
    depth: Annotated[int, Range(1, 8)] = 4
    search_depth: Annotated[int, Range(0, 8)] = 0
    design: Design | None = None
    kernel: Kernel | None = None
    match_step: Annotated[int, Range(1, 4)] = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.stride <= self.patch_size, f"stride must be at most patch_size, not {self.stride}")
        most = (self.search_radius + 1) ** 2 * (self.search_depth + 1)
        require(self.group_size <= most, f"group_size must be at most {most} at this search_radius")
        require(self.design is None or callable(self.design), "design must be a function")
        require(isinstance(self.kernel, Kernel | None), f"kernel must be a gp.Kernel, not {self.kernel!r}")

    def shape(self, axes: int) -> Shape:
        """A patch's shape on a grid with this many axes. It is one deep along any before the last three."""
        return self._along(axes, self.patch_size)

    def radius(self, axes: int) -> Shape:
        """The search radius along each of this many axes."""
        if axes < 3:
            return (side_in(axes, 2 * self.search_radius + 1) // 2,) * axes
        return *[1] * (axes - 3), self.search_depth, self.search_radius, self.search_radius

    def within(self, extent: Shape) -> "Pass":
        """With patches and a search no deeper than a grid of this shape."""
        if len(extent) < 3:
            return self
        depth = min(self.depth, extent[-3])
        search_depth = min(self.search_depth, extent[-3] - depth)
        # A thin volume makes up its candidates within the planes.
        needed = math.ceil(math.sqrt(self.group_size / (search_depth + 1))) - 1
        return replace(
            self, depth=depth, search_depth=search_depth, search_radius=max(self.search_radius, needed)
        )

    def fits(self, extent: Shape) -> bool:
        """Whether an image of this shape has enough candidates for a group, even in its corners."""
        sizes = zip(extent, self.shape(len(extent)), self.radius(len(extent)), strict=True)
        spans = [min(radius, length - size) + 1 for length, size, radius in sizes]
        return min(spans) > 0 and math.prod(spans) >= self.group_size

    def references(self, extent: Shape, number: int) -> Patches:
        """The reference patches of an image of this shape. Their lattice moves with the pass's `number`."""
        axes = len(extent)
        shape, strides = self.shape(axes), self._along(axes, self.stride)
        starts = [
            lattice(n, size, stride, 3 * number % stride)
            for n, size, stride in zip(extent, shape, strides, strict=True)
        ]
        cost = self.group_size * max(2 * self.group_size, math.prod(shape), 64)
        return Patches(starts, shape, strides, self.radius(axes), cost)

    def _along(self, axes: int, square_side: int) -> Shape:
        if axes < 3:
            return (side_in(axes, square_side),) * axes
        side = max(round(square_side / math.sqrt(self.depth)), 1)
        return *[1] * (axes - 3), self.depth, side, side


@dataclass(frozen=True)
class Finish(Settings):
    """The group GP's last step: how much of the blurred residual goes back, and the error bars.

    The variance is exp(`log_variance`) leverage^`leverage_power` detail^`detail_power`, plus a term for
    bumps.

    Args:
        at_bumps: The share returned where the residual stands over four standard deviations from zero, or
            the estimate has a spot with little around it.
        at_detail: The share of a finer blur that is returned, times the squared leverage.
        log_variance: The logarithm of the variance's factor.
        leverage_power: The power of the leverage, which is the weight of a pixel's own value in the second
            pass.
        detail_power: The power of the local variance of the estimate's fine detail.

    Example:
        >>> gg.GroupGP(finish=gg.Finish(at_bumps=0.0, at_detail=0.0)).finish.at_bumps
        0.0
    """

    at_bumps: float = 0.8
    at_detail: float = 0.7
    log_variance: float = -0.25
    leverage_power: float = 1.46
    detail_power: float = 0.11
