"""A grid as a small PNG for a web page, one pixel a cell."""

import base64
import io

import numpy as np
from PIL import Image

from gpgrid_jax.slides.problem import Grid

# Blue through white to red, which people with any common colour blindness can tell apart.
COLOURS = ((33, 82, 160), (120, 175, 215), (248, 248, 246), (240, 150, 115), (170, 25, 40))
_NO_SPOT, _MARKED = (190, 190, 190), (0, 0, 0)
_LEVELS = 31
_MOST_CELLS = 250_000
_RAMP = [np.interp(np.linspace(0, 4, _LEVELS), range(5), channel) for channel in zip(*COLOURS, strict=True)]
_PALETTE = np.vstack([np.transpose(_RAMP), _NO_SPOT, _MARKED]).astype(np.uint8).tobytes()


def heat_map(grid: Grid, reach: float, marked: np.ndarray | None = None) -> str:
    """A data URL. Colours run from -`reach` to `reach`; `marked` cells are black."""
    step = (
        int(np.ceil(np.sqrt(grid.size / _MOST_CELLS))) | 1
    )  # odd, or it could land on a checkerboard's holes only
    shown = _fill_checkerboard(np.where(np.isfinite(grid), grid, np.nan))
    levels = np.rint(((shown / reach).clip(-1, 1) + 1) / 2 * (_LEVELS - 1))
    levels = np.fmin(levels, _LEVELS).astype(np.uint8)  # NaN gets the colour after the ramp's
    if marked is not None:
        levels[marked] = _LEVELS + 1
    image = Image.fromarray(np.ascontiguousarray(levels[::step, ::step]))
    image.putpalette(_PALETTE)
    png = io.BytesIO()
    image.save(png, "png", compress_level=3)
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()


def _fill_checkerboard(grid: Grid) -> Grid:
    """On a hexagonal lattice each spot is drawn two cells wide."""
    present = ~np.isnan(grid)
    if 4 * np.count_nonzero(present[:, 1:] & present[:, :-1]) > np.count_nonzero(present):
        return grid
    return np.where(present, grid, np.pad(grid, ((0, 0), (1, 0)), constant_values=np.nan)[:, :-1])
