"""What an image method is, and the steps that all methods share."""

import math
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from gpgrid_jax.errors import require
from gpgrid_jax.execution.tiler import Tiler
from gpgrid_jax.execution.tiles import Tile
from gpgrid_jax.grid.filters import trim
from gpgrid_jax.grid.gaps import fill_gaps, gap_variance
from gpgrid_jax.pytrees import Settings

# Centred, and in units of the noise's standard deviation. Whole images are JAX arrays in `apply` and NumPy's
# in `denoise`, so code outside a tile uses only the array API that they share.
Image = Float[Any, "channels *space"]
Mask = Bool[Any, "channels *space"]

# Float32 cannot see the noise on a value this many times larger, so such a value is left as it is.
RESOLVABLE = 1e6


class Estimate(NamedTuple):
    """What a method makes of an image.

    Attributes:
        mean: The denoised image, with estimates at missing pixels too.
        variance: Each pixel's squared error bar, or None from a method that has none.
        diagnostics: The patch GP's `PatchFits`, the Gaussian filter's bandwidths, or None.
    """

    mean: Any
    variance: Any = None
    diagnostics: Any = None


class Method(Settings):
    """The base of every image method. A subclass is a frozen dataclass of settings, and so a pytree.

    A local filter defines `halo` and `filter`. A method of several stages defines `run` instead.

    Attributes:
        halo: How many pixels away `filter` looks.
        stages: How many times `run` goes over the image, for reporting progress.
        uses_noise: False if the result does not depend on the noise level.
        probabilistic: True if there are error bars.
        adapts: True if `denoise` should choose its resolution, and keep regions without noise from it.

    Example:
        >>> @dataclasses.dataclass(frozen=True)
        ... class Shrink(gg.Method):
        ...     share: float = 0.5
        ...
        ...     def filter(self, window, observed):
        ...         return self.share * window
        >>> print(gg.apply(Shrink(), np.array([-2.0, 0.0, 2.0]), 1.0).mean)
        [-1.  0.  1.]
    """

    uses_noise: ClassVar[bool] = True
    probabilistic: ClassVar[bool] = False
    adapts: ClassVar[bool] = False

    @property
    def halo(self) -> int:
        return 0

    @property
    def stages(self) -> int:
        return 1

    def at_depth(self, depth: int, moving: bool) -> "Method":
        """The settings for a volume in which this many neighbouring planes are alike. A film is `moving`."""
        return self

    def for_camera(self) -> "Method":
        """The settings for a colour camera's noise, which is clumped and is not whitened."""
        return self

    def filter(self, window: Float[Array, "*space"], observed: Bool[Array, "*space"]) -> Float[Array, "..."]:
        """One channel's estimate in one window: a pure JAX function.

        Args:
            window: Part of the image with a halo. Gaps hold a first guess, and borders are mirrored.
            observed: False at gaps, and past the borders.

        Returns:
            The estimate, with or without the halo.
        """
        raise NotImplementedError(f"{type(self).__name__} must define `filter` or `run`")

    def run(self, image: Image, missing: Mask, tiler: Tiler, uncertainty: bool) -> Estimate:
        """The estimate of a whole image.

        Args:
            image: The noisy image, with first guesses in its gaps.
            missing: True at those gaps.
            tiler: Runs the method's pure functions over the image.
            uncertainty: Whether the variance is wanted.

        Returns:
            The estimate, in the units of `image`.
        """
        return Estimate(tiler.map(_filter_tile, self, (image, missing), self.halo))


def _filter_tile(method: Method, windows: tuple[Image, Mask], tile: Tile) -> Float[Array, "channels ..."]:
    filtered = jax.lax.map(lambda channel: method.filter(channel[0], ~channel[1] & tile.inside()), windows)
    return trim(filtered, method.halo * (filtered.shape == windows[0].shape), filtered.ndim - 1)


def estimate(method: Method, image: Image, missing: Mask | None, tiler: Tiler, uncertainty: bool) -> Estimate:
    """Run a method on an image in units of the noise. `missing` is None if nothing is."""
    xp, shape, dtype = image.__array_namespace__(), image.shape, image.dtype
    method = jax.tree.map(lambda leaf: xp.asarray(leaf, dtype) if _is_float(leaf) else leaf, method)
    # An axis of length one has no neighbours along it: a single row is a signal.
    image = image.reshape(len(image), *([length for length in shape[1:] if length > 1] or [1]))
    gaps = np.broadcast_to(False, image.shape) if missing is None else missing.reshape(image.shape)
    if missing is not None:
        image = fill_gaps(image, gaps)
    mean, variance, diagnostics = method.run(tiler.place(image), tiler.place(gaps), tiler, uncertainty)
    if variance is not None and missing is not None:
        variance = xp.where(gaps, xp.maximum(variance, 1 + gap_variance(mean, gaps)), variance)
    return Estimate(mean.reshape(shape), None if variance is None else variance.reshape(shape), diagnostics)


def require_finite(values: Any, message: str) -> None:
    """Refuse NaN and infinities. Traced values cannot be looked at, so under `apply` they pass."""
    require(isinstance(values, jax.core.Tracer) or math.isfinite(values.sum()), message)


def sampled(image: Any, axes: int) -> Any:
    """A view of about 128 x 128 evenly spread values over the last axes."""
    most = round(128 ** (2 / max(axes, 2)))
    return image[..., *(slice(None, None, 1 + length // most) for length in image.shape[-axes:])]


def _is_float(leaf: Any) -> bool:
    return isinstance(leaf, float | np.floating) or jnp.issubdtype(jnp.result_type(leaf), jnp.floating)
