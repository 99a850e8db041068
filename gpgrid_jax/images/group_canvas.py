"""The group GP on an accelerator: one program for a whole frame, so no pass waits for the host."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Bool

from gpgrid_jax.grid.estimate import Estimate, Planes
from gpgrid_jax.grid.pieces import compiled, cut, on_cpu
from gpgrid_jax.images.group_finish import Finish
from gpgrid_jax.images.group_pass import Constants
from gpgrid_jax.images.group_schedule import Pass
from gpgrid_jax.images.group_whole import AllConstants, Layout, denoise_canvas, lay_out

_SIDES = (512, 1024, 2048)
_BATCH = 16384


def fits_canvas(shape: tuple[int, ...]) -> bool:
    return not on_cpu() and max(shape) <= _SIDES[-1]


def run_on_canvas(
    passes: tuple[Pass, ...],
    constants: AllConstants,
    noisy: Planes,
    missing: Bool[np.ndarray, "h w"],
    uncertainty: bool,
) -> Estimate:
    # The constants are arguments, so passes that differ only in them share a program.
    zeros: dict[str, Any] = dict.fromkeys(Constants._fields, 0.0)
    compiled_in = tuple(replace(step, **zeros) for step in passes)
    found = _program(compiled_in)(
        *(np.array(table) for table in constants),
        _layout_on_device(compiled_in, missing.shape),
        *(cut(layer, 0, 0, _canvas(missing.shape)) for layer in (noisy, missing)),
    )
    height, width = missing.shape
    return Estimate(*(np.asarray(part)[:, :height, :width] for part in found[: 1 + uncertainty]))


def _canvas(shape: tuple[int, ...]) -> tuple[int, int]:
    return (next(side for side in _SIDES if side >= max(shape)),) * 2


@lru_cache(maxsize=16)
def _program(passes: tuple[Pass, ...]) -> Callable[..., Any]:
    def from_tables(by_pass: Array, finish: Array, *rest: Any) -> Any:
        """Each argument is a transfer of its own, so the constants travel as two arrays."""
        return denoise_canvas(passes, ([Constants(*row) for row in by_pass], Finish(*finish)), *rest)

    return compiled(from_tables)


@lru_cache(maxsize=16)
def _layout_on_device(passes: tuple[Pass, ...], shape: tuple[int, ...]) -> Layout:
    return jax.device_put(lay_out(passes, shape, _canvas(shape), _BATCH))
