"""The group GP: a small GP on each group of similar patches, repeated as the pilot estimate improves."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from jaxtyping import Bool

from gpgrid_jax.errors import require
from gpgrid_jax.grid.estimate import Estimate, Planes
from gpgrid_jax.grid.gaps import fill_gaps, gap_variance
from gpgrid_jax.grid.pieces import Tick, part_of
from gpgrid_jax.grid.tiles import filter_in_tiles
from gpgrid_jax.images.colour import mix, principal_channels
from gpgrid_jax.images.group_canvas import fits_canvas, run_on_canvas
from gpgrid_jax.images.group_finish import MARGIN, Finish, finish_tile
from gpgrid_jax.images.group_pass import Sums
from gpgrid_jax.images.group_pieces import compile_together, sum_in_pieces
from gpgrid_jax.images.group_schedule import Pass, run_passes
from gpgrid_jax.images.group_whole import AllConstants
from gpgrid_jax.images.patch_gp import PATCH_FAST


@dataclass(frozen=True)
class GroupGP:
    """Settings of the group GP: its passes, and its last step. The defaults are the preset `group`.

    An image too small to hold a group gets the patch GP's `patch_fast`.
    """

    passes: tuple[Pass, ...] = (
        Pass(11, 16, 8, 14, -1.28, 1.23, 0.97, 1.56, -0.08, 0.36),
        Pass(7, 48, 7, 14, -0.62, -0.02, 0.1, 0.74, 0.28, 0.35, "pilot"),
        Pass(6, 48, 6, 14, -1.08, 0.24, -0.17, 1.92, 1.14, 0.06),
        Pass(6, 48, 6, 14, -2.1, 0.19, 0.0, 1.17, 1.14, 0.82),
    )
    finish: Finish = field(default_factory=Finish)

    uses_noise: ClassVar[bool] = True
    probabilistic: ClassVar[bool] = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "passes", tuple(self.passes))
        require(
            self.passes and all(isinstance(step, Pass) for step in self.passes),
            "passes must be one or more Pass",
        )

    def estimate(self, planes: Planes, uncertainty: bool, tick: Tick) -> Estimate:
        if not all(step.fits(planes.shape[1:]) for step in self.passes):
            return PATCH_FAST.estimate(planes, uncertainty, tick)._replace(diagnostics=None)
        missing = np.isnan(planes).all(0)
        planes = fill_gaps(planes)
        mixture, families = principal_channels(planes)
        mix(mixture, planes)
        variance = np.empty_like(planes) if uncertainty else None
        for family in families:
            found = self._run(
                planes[family], missing, uncertainty, part_of(tick, len(planes[family]) / len(planes))
            )
            planes[family] = found.mean
            if variance is not None:
                variance[family] = found.variance
        mean = mix(mixture.T, planes)
        if variance is not None:
            mix(mixture.T**2, variance)
            if missing.any():
                for plane, spread in zip(mean, variance, strict=True):
                    spread[missing] = 1 + gap_variance(plane, missing)
        return Estimate(mean, variance)

    def _run(
        self, noisy: Planes, missing: Bool[np.ndarray, "h w"], uncertainty: bool, tick: Tick
    ) -> Estimate:
        """Denoise channels that share their matches."""
        if fits_canvas(missing.shape):
            estimate = run_on_canvas(self.passes, self.constants, noisy, missing, uncertainty)
            tick(1.0)
            return estimate

        def sum_pass(index: int, leverage: bool, *images: Any) -> Sums:
            share = part_of(tick, 1 / len(self.passes))
            return sum_in_pieces(self.passes[index], index, images, leverage, share)

        compile_together(self.passes, len(noisy))
        constants, finish = self.constants
        gaps = missing if missing.any() else None
        estimate, leverage = run_passes(noisy, self.passes, constants, sum_pass, gaps, uncertainty)
        np.copyto(noisy, estimate, where=missing)
        layers = noisy, estimate, leverage
        return Estimate(
            *filter_in_tiles(finish_tile, None, layers, MARGIN, lambda _: None, finish, reflect=True)
        )

    @property
    def constants(self) -> AllConstants:
        return [step.constants for step in self.passes], Finish(*np.array(self.finish, np.float32))
