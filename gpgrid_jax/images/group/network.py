"""A small U-Net that corrects the group GP's estimate, one channel at a time and in units of the noise.

The GP sees repeated structure, and the network local structure. Its inputs are differences, so adding a
constant to the image changes nothing. Each layer sees zeros past the image's borders. A tile's halo stands in
for that padding, so tiles meet without seams.
"""

import itertools
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

from gpgrid_jax.grid.filters import correlate, trim
from gpgrid_jax.pytrees import Settings

Planes = Float[Array, "planes _ _"]
Features = Float[Array, "planes _ _ _"]

WIDTHS = (48, 96, 128)
# How far the inputs' widest mean and the convolutions look. Tiles must start at multiples of the period.
_MEAN_REACH, _LAYERS_REACH, _PERIOD = 6, 42, 8
HALO = _MEAN_REACH + _LAYERS_REACH
# Each earlier pass's difference from the last is multiplied by one of these, which makes them about as large.
CHANGE_SCALES = 1, 2, 4
_INPUTS, _OUTPUTS = 5 + len(CHANGE_SCALES), 3
_MOST_CORRECTION = 4.0


class Draft(NamedTuple):
    """What the GP's passes leave.

    `changes` are the estimate less each earlier pass's. `guide` is the estimate whose matches a weak channel
    took, or zero.
    """

    estimate: Any
    residual: Any
    changes: tuple[Any, ...]
    leverage: Any
    guide: Any


@dataclass(frozen=True, eq=False, repr=False)
class Network(Settings):
    """The weights of the stage that follows the passes in the preset `learned`.

    Args:
        weights: Each layer's matrix, `(window's pixels x inputs, outputs)`, and bias, by name.

    Example:
        >>> gg.presets["learned"].network
        Network(widths=(48, 96, 128))
    """

    weights: dict[str, Any]

    def __repr__(self) -> str:
        return f"Network(widths={self.widths})"

    @property
    def widths(self) -> tuple[int, ...]:
        """The channels at a half, a quarter and an eighth of the resolution."""
        return tuple(np.shape(self.weights[name])[-1] for name in ("first", "down1", "down2"))

    def __call__(self, draft: Draft, inside: Bool[Array, "_ _"] | None = None) -> tuple[Planes, Planes]:
        """What to add to the estimate, and the log of its variance then.

        The draft is a window with a halo of `HALO`, which is `inside` the image here and there; or else whole
        images, whose sides are multiples of eight.
        """
        if inside is None:
            mirrored = partial(jnp.pad, pad_width=[(0, 0), *[(_MEAN_REACH,) * 2] * 2], mode="reflect")
            outputs = self._u_net(_inputs(jax.tree.map(mirrored, draft)), None)
        else:
            rows, columns = (length - 2 * HALO for length in inside.shape)
            spare = (0, -rows % _PERIOD), (0, -columns % _PERIOD)
            inside = jnp.pad(trim(inside, _MEAN_REACH, 2), spare)[None, :, :, None]
            inputs = jnp.pad(_inputs(draft), [(0, 0), *spare, (0, 0)]) * inside
            outputs = self._u_net(inputs, inside[:, 2:-2, 2:-2])[:, 2 : 2 + rows, 2 : 2 + columns]
        offset, share, log_variance = jnp.moveaxis(outputs, -1, 0)
        correction = offset + share * trim(draft.residual, HALO * (inside is not None), 2)
        return _MOST_CORRECTION * jnp.tanh(correction / _MOST_CORRECTION), log_variance.clip(-12, 3)

    def _u_net(self, inputs: Features, inside: Bool[Array, "1 _ _ 1"] | None) -> Features:
        def mixed(name: str, features: Features) -> Features:
            # Not a 1 x 1 convolution, whose gradient is twenty times slower on a CPU.
            linear = features.reshape(-1, features.shape[-1]) @ self.weights[name]
            return linear.reshape(*features.shape[:-1], -1) + self.weights[f"{name}_bias"]

        def convolved(name: str, features: Features, step: int | None, stride: int = 1) -> Features:
            if inside is not None and step:
                features *= _middle(inside[:, ::step, ::step], features)
            kernel = self.weights[name].reshape(3 * stride, 3 * stride, features.shape[-1], -1)
            padding, layout = "SAME" if inside is None else "VALID", ("NHWC", "HWIO", "NHWC")
            linear = lax.conv_general_dilated(
                features, kernel, (stride,) * 2, padding, dimension_numbers=layout
            )
            return linear + self.weights[f"{name}_bias"]

        def block(name: str, features: Features, step: int) -> Features:
            hidden = jax.nn.silu(convolved(f"{name}1", features, step))
            return _add(convolved(f"{name}2", hidden, step), features)

        fine = convolved("first", inputs, None, 2)
        middle = block("descent", mixed("down1", _fold(fine)), 4)
        coarse = block("bottom", mixed("down2", _fold(middle)), 8)
        middle = block("ascent", _add(_unfold(mixed("up2", coarse)), middle), 4)
        fine = block("top", _add(_unfold(mixed("up1", middle)), fine), 2)
        return _unfold(convolved("last", fine, 2))


def layer_shapes(widths: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    """The shape of every array of a network of these widths."""
    fine, middle, coarse = widths
    shapes = {"first": (6 * 6 * _INPUTS, fine), "last": (9 * fine, 4 * _OUTPUTS)}
    for level, (finer, coarser) in enumerate(itertools.pairwise(widths), 1):
        shapes |= {f"down{level}": (4 * finer, coarser), f"up{level}": (coarser, 4 * finer)}
    for name, width in {"descent": middle, "bottom": coarse, "ascent": middle, "top": fine}.items():
        shapes |= dict.fromkeys((f"{name}1", f"{name}2"), (9 * width, width))
    return {**shapes, **{f"{name}_bias": shape[1:] for name, shape in shapes.items()}}


def untrained_network(widths: tuple[int, ...] = WIDTHS, seed: int = 0) -> Network:
    """Random weights whose last layer is zero, so that the network starts by leaving the GP as it is."""
    random, weights = np.random.default_rng(seed), {}
    for name, shape in layer_shapes(widths).items():
        scale = 0 if name == "last" or len(shape) == 1 else shape[0] ** -0.5
        weights[name] = scale * random.standard_normal(shape, np.float32)
    return Network(weights)


def _inputs(draft: Draft) -> Features:
    def detail(planes: Planes, reach: int) -> Planes:
        mean = correlate(planes, [np.full(2 * reach + 1, 1 / (2 * reach + 1))] * 2)
        # Compressed, so that a signal of thousands of noise levels is still like what training showed.
        return 2 * jnp.arcsinh(trim(trim(planes, reach, 2) - mean, _MEAN_REACH - reach, 2) / 2)

    details = detail(draft.estimate, _MEAN_REACH), detail(draft.estimate, 1), detail(draft.guide, _MEAN_REACH)
    # A hot pixel may leave a residual of any size.
    changes = (scale * change for scale, change in zip(CHANGE_SCALES, draft.changes, strict=True))
    others = *(planes.clip(-6, 6) for planes in (draft.residual, *changes)), 4 * draft.leverage
    return jnp.stack([*details, *(trim(planes, _MEAN_REACH, 2) for planes in others)], -1)


def _fold(features: Features) -> Features:
    """Each 2 x 2 block as one pixel's features."""
    planes, rows, columns, depth = features.shape
    blocks = features.reshape(planes, rows // 2, 2, columns // 2, 2 * depth)
    return blocks.swapaxes(2, 3).reshape(planes, rows // 2, columns // 2, 4 * depth)


def _unfold(features: Features) -> Features:
    planes, rows, columns, depth = features.shape
    blocks = features.reshape(planes, rows, columns, 2, depth // 2)
    return blocks.swapaxes(2, 3).reshape(planes, 2 * rows, 2 * columns, depth // 4)


def _add(features: Features, skipped: Features) -> Features:
    return features + _middle(skipped, features)


def _middle(earlier: Array, features: Features) -> Array:
    """As much of an earlier layer, which has more of the halo left, as these features cover."""
    return trim(earlier, [(earlier.shape[1] - features.shape[1]) // 2] * 2 + [0], 3)
