"""How many planes a patch should span, from how alike neighbouring planes are."""

import numpy as np
from jaxtyping import Float

# From experiments/calibration/volumes.py: each depth, and the greatest change between planes that it suits.
_DEPTHS = ((8, 0.05), (4, 1.0), (3, 2.0), (2, 10.0))
# What moves leaves a deep patch.
_FILM_DEPTHS = ((8, 0.05), (3, 1.0), (2, 10.0))
_CELL, _MOST_PAIRS = 4, 12


def depth_for(change: float, moving: bool = False) -> int:
    """The depth that suits this `plane_change`."""
    return next((depth for depth, most in (_FILM_DEPTHS if moving else _DEPTHS) if change < most), 1)


def plane_change(stable: Float[np.ndarray, "..."]) -> float:
    """How much the picture changes from plane to plane, over how much it does from pixel to pixel.

    Both are squared differences between the means of small cells, less what unit noise adds. The median
    over pairs of planes keeps a cut in a film from deciding. With several axes of planes, the last decides.
    """
    volumes = stable.reshape(-1, *stable.shape[-3:])
    rows, columns = (length // _CELL for length in stable.shape[-2:])
    if min(rows, columns) < 2:
        return 1.0
    pairs = np.unique(np.linspace(0, len(volumes) * (stable.shape[-3] - 1) - 1, _MOST_PAIRS).astype(int))
    volume, plane = np.divmod(pairs, stable.shape[-3] - 1)
    chosen = volumes[volume[:, None], plane[:, None] + [0, 1], : rows * _CELL, : columns * _CELL]
    cells = chosen.reshape(-1, 2, rows, _CELL, columns, _CELL).mean((3, 5))
    between, down, across = (
        np.median(np.square(np.diff(cells, axis=axis)).mean((1, 2, 3))) - 2 / _CELL**2 for axis in (1, 2, 3)
    )
    return float(max(between, 0) / (max(down + across, 0) / (2 * _CELL) + 0.01))
