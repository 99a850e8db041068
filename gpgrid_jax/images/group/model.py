"""The group GP: passes over groups of similar patches, a network if it has one, and a last step."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

from gpgrid_jax.errors import require
from gpgrid_jax.execution.tiler import Tiler
from gpgrid_jax.execution.tiles import Shape
from gpgrid_jax.gp.kernels import Kernel
from gpgrid_jax.grid.designs import Design
from gpgrid_jax.images.colour import principal_channels
from gpgrid_jax.images.group.correction import corrected
from gpgrid_jax.images.group.finish import finish_halo, finish_tile
from gpgrid_jax.images.group.network import CHANGE_SCALES, Network
from gpgrid_jax.images.group.passes import run_passes
from gpgrid_jax.images.group.settings import Finish, Pass
from gpgrid_jax.images.method import Estimate, Image, Mask, Method, require_finite
from gpgrid_jax.images.patch.model import PATCH_FAST

# These constants and the presets' come from experiments/calibration/group.py.
_PASSES = (
    Pass(patch_size=12, group_size=16, stride=12, search_radius=10,
         log_noise=-1.36, log_shrink=1.23, keep=1.25, sharpness=1.93, taper=0.97, brightness=1.51),
    Pass(patch_size=12, group_size=32, stride=12, search_radius=15, match_on="pilot", match_step=3,
         log_noise=-1.4, log_shrink=-0.02, keep=-0.08, sharpness=2.74, taper=0.77, brightness=0.21),
    Pass(patch_size=6, group_size=32, stride=6, search_radius=13, match_step=2,
         log_noise=-0.76, log_shrink=0.47, keep=-0.2, sharpness=2.47, taper=1.13, brightness=0.27),
    Pass(patch_size=4, group_size=16, stride=4, search_radius=5, match_step=2,
         log_noise=-0.97, log_shrink=0.23, keep=0.0, sharpness=1.31, taper=0.54, brightness=0.03),
)  # fmt: skip
# And these from experiments/calibration/volumes.py.
_VOLUME_PASSES = (
    Pass(patch_size=11, group_size=16, stride=11, search_radius=3, depth=5, search_depth=3,
         log_noise=-1.16, log_shrink=1.29, keep=1.12, sharpness=1.89, taper=0.14, brightness=0.58),
    Pass(patch_size=8, group_size=32, stride=8, search_radius=3, search_depth=3, match_on="pilot",
         log_noise=-0.79, log_shrink=0.01, keep=0.06, sharpness=0.89, taper=-0.17, brightness=0.15,
         match_step=2),
    Pass(patch_size=8, group_size=24, stride=8, search_radius=2, search_depth=2, match_step=2,
         log_noise=-1.29, log_shrink=0.23, keep=-0.09, sharpness=1.71, taper=0.97, brightness=-0.18),
    Pass(patch_size=8, group_size=24, stride=8, search_radius=2, search_depth=2, match_step=2,
         log_noise=-2.16, log_shrink=0.21, keep=0.0, sharpness=0.85, taper=1.07, brightness=-0.04),
)  # fmt: skip
_FILM_GROUP, _FAST_MOTION, _FILM_DOUBT = 64, 5, 0.2
_VOLUME_FINISH = Finish(at_bumps=0.4, at_detail=2.5, log_variance=0.1, leverage_power=1.31, detail_power=0.16)


@dataclass(frozen=True)
class GroupGP(Method):
    """The group GP: a small GP on each group of similar patches, repeated as the pilot estimate improves.

    The defaults are the preset `group`. An image too small to hold a group gets the patch GP's `patch_fast`.

    Args:
        passes: One or more passes, in order.
        finish: The last step.
        channels: Whether channels share anything. With "auto", only a photograph's colours do.
        pilot: What makes the first pilot: a method, such as `presets["nl_means"]`, or a function from one
            channel, centred and with noise of standard deviation 1, to its estimate. Under `denoise` that may
            be any NumPy function. The first pass then runs with `log_shrink` 0. None starts from the noisy
            image.
        design: The design of each pass that has none of its own; see `Pass`. A first pass on the noisy image
            is left out: it relies on its features holding the noise.
        kernel: Likewise the kernel.
        volume_passes: What takes the place of `passes` on three or more axes.
        volume_finish: And of `finish`.
        network: Corrects the passes' estimate of an image, and gives `finish` its variance in place of the
            leverage. It suits only the passes that it was trained after: see `presets["learned"]`.

    Example:
        >>> two_passes = gg.GroupGP(gg.presets["group"].passes[:2])
        >>> [step.patch_size for step in two_passes.passes]
        [12, 12]
        >>> ablated = gg.GroupGP(pilot=gg.NLMeans(), design=gg.designs.cross, kernel=gp.Linear(2.0))
    """

    passes: tuple[Pass, ...] = _PASSES
    finish: Finish = field(default_factory=Finish)
    channels: Literal["auto", "joint", "separate"] = "auto"
    pilot: Method | Callable[[Any], Any] | None = None
    design: Design | None = None
    kernel: Kernel | None = None
    volume_passes: tuple[Pass, ...] = _VOLUME_PASSES
    volume_finish: Finish = _VOLUME_FINISH
    network: Network | None = None

    probabilistic: ClassVar[bool] = True
    adapts: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.passes
            and self.volume_passes
            and all(isinstance(step, Pass) for step in (*self.passes, *self.volume_passes)),
            "passes must be one or more Pass",
        )
        require(
            isinstance(self.pilot, Method | None) or callable(self.pilot),
            f"pilot must be a method, such as gg.presets['nl_means'], or a function, not {self.pilot!r}",
        )
        require(
            self.pilot is not None or self.passes[1:] or (self.design is None and self.kernel is None),
            "a design or a kernel needs a denoised pilot: give `pilot`, or a second pass",
        )
        require(isinstance(self.network, Network | None), "network must be a Network, as from load_network")
        self.schedule()  # each pass checks the design and the kernel

    @property
    def stages(self) -> int:
        before = self.pilot.stages if isinstance(self.pilot, Method) else 0
        return before + len(self.passes) + (self.network is not None) + 1

    def for_camera(self) -> "GroupGP":
        """Without a network, which would take the clumps for detail."""
        return self._without_network()

    def _without_network(self) -> "GroupGP":
        """A network's `finish` is made for its variance, so that goes too."""
        return self if self.network is None else replace(self, network=None, finish=Finish())

    def at_depth(self, depth: int, moving: bool) -> "GroupGP":
        """With patches this deep. Flat ones look further within their planes, and a film's further in all."""

        def deep(number: int, step: Pass) -> Pass:
            step = replace(step, depth=depth, search_radius=step.search_radius + 3 * (moving or depth < 4))
            if not moving:
                return step
            wider = min(step.patch_size // 4 * (number < 2), 16 - step.patch_size)
            return replace(
                step,
                patch_size=step.patch_size + wider,
                stride=step.stride + wider,
                group_size=max(step.group_size, _FILM_GROUP) if number else step.group_size,
                search_radius=min(step.search_radius + _FAST_MOTION * (depth == 2), 48),
                search_depth=2 if depth == 2 else min(step.search_depth + 1, 8),
            )

        if depth == self.volume_passes[-1].depth and not moving:
            return self
        finish = self.volume_finish
        if moving:  # its larger groups leave less to give back, and understate their error
            finish = replace(
                finish, at_bumps=finish.at_bumps / 2, log_variance=finish.log_variance + _FILM_DOUBT
            )
        passes = tuple(deep(*pair) for pair in enumerate(self.volume_passes))
        return replace(self, volume_passes=passes, volume_finish=finish)

    def schedule(self, extent: Shape = ()) -> tuple[Pass, ...]:
        """The passes as they run on a grid of this shape, with the shared design and kernel."""

        def completed(step: Pass) -> Pass:
            if self.design is None and self.kernel is None:
                return step
            design = self.design if step.design is None else step.design
            return replace(step, design=design, kernel=self.kernel if step.kernel is None else step.kernel)

        first, *later = (step.within(extent) for step in (self.volume_passes if extent[2:] else self.passes))
        if self.pilot is not None:
            # This pilot holds no noise to allow for, so the pass becomes a plain posterior mean.
            first = completed(replace(first, log_shrink=0.0))
        return first, *map(completed, later)

    def run(self, image: Image, missing: Mask, tiler: Tiler, uncertainty: bool) -> Estimate:
        extent, passes = image.shape[1:], self.schedule(image.shape[1:])
        if not all(step.fits(extent) for step in passes):
            return PATCH_FAST.run(image, missing, tiler, uncertainty)._replace(diagnostics=None)
        if self.network is not None and len(extent) != 2:
            return self._without_network().run(image, missing, tiler, uncertainty)
        rotation, own_matches = principal_channels(image, self.channels)
        unmeasured = missing.all(0, keepdims=True)
        first = None if self.pilot is None else _first_pilot(self.pilot, image, missing, tiler)
        remembered = 0 if self.network is None else len(CHANGE_SCALES)
        passed = run_passes(passes, image, first, unmeasured, rotation, own_matches, tiler, remembered)
        estimate, doubtfulness = passed.estimate, passed.leverage
        require_finite(
            estimate, "the group GP gave NaN: its pilot, design and kernel must give finite numbers"
        )
        finish = self.volume_finish if extent[2:] else self.finish
        if self.network is not None:
            estimate, doubtfulness = corrected(
                self.network, passed, image, unmeasured, rotation, own_matches, tiler
            )
        layers = image, unmeasured, estimate, passed.leverage, doubtfulness if uncertainty else None
        return Estimate(*tiler.map(finish_tile, (finish, rotation), layers, finish_halo(len(extent))))


def _first_pilot(denoiser: Method | Callable[[Any], Any], image: Image, missing: Mask, tiler: Tiler) -> Image:
    if isinstance(denoiser, Method):
        return denoiser.run(image, missing, tiler, False).mean
    xp = image.__array_namespace__()
    # A copy, because a NumPy function may work in place.
    pilot = xp.stack([xp.asarray(denoiser(channel.copy()), dtype=image.dtype) for channel in image])
    require(pilot.shape == image.shape, f"pilot must return shape {image.shape[1:]}, not {pilot.shape[1:]}")
    return pilot
