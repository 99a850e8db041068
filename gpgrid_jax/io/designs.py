"""The trained weights of a design or a network, in an .npz file."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from gpgrid_jax.errors import reading_arrays, require
from gpgrid_jax.grid.designs import Design
from gpgrid_jax.grid.learned import LearnedDesign, is_weight
from gpgrid_jax.images.group.network import Network
from gpgrid_jax.images.group.weights import write_network
from gpgrid_jax.io.atomic import atomic_write

# From experiments/calibration/designs.py.
_SHIPPED = {name: Path(__file__).parent / "weights" / f"{name}.npz" for name in ("linear", "neural")}


def save_design(path: str | Path, design: Design, overwrite: bool = False) -> None:
    """Write the floating-point leaves of a design, which may be any pytree.

    Args:
        path: An .npz file.
        design: Such as the `design` of the method that `train_design` returns.
        overwrite: Replace a file that is there.

    Example:
        >>> gg.save_design("weights.npz", gg.linear_design(radius=1, features=3))
        >>> gg.load_design("weights.npz").linear.shape
        (8, 3)
    """
    weights = [leaf for leaf in jax.tree.leaves(design) if is_weight(leaf)]
    require(weights, "the design has no weights to save")
    with atomic_write(Path(path), overwrite) as draft, draft.open("wb") as file:
        np.savez(file, *weights, learned=type(design) is LearnedDesign)


def load_design(path: str | Path, like: Design | None = None) -> Any:
    """A design that `save_design` wrote, or one of ours.

    Args:
        path: The file; or "linear" or "neural", which were trained on photographs for `patch_fast` at
            radius 3.
        like: A design of the same structure, unless the file holds a `LearnedDesign`.

    Returns:
        The design.

    Example:
        >>> method = dataclasses.replace(gg.presets["patch_fast"], radius=3, design=gg.load_design("neural"))
        >>> method.design(np.ones((16, 7, 7))).shape
        (16, 9)
    """
    with reading_arrays(path, "save_design"), np.load(_SHIPPED.get(path, path)) as saved:  # type: ignore[arg-type]
        learned, weights = saved["learned"], [saved[f"arr_{i}"] for i in range(len(saved) - 1)]
    if like is None:
        require(learned, f"{path}: holds a design of your own; pass one of its structure as `like`")
        return LearnedDesign(weights[0], tuple(weights[1:]))
    shapes = [np.shape(leaf) for leaf in jax.tree.leaves(like) if is_weight(leaf)]
    require(
        shapes == [each.shape for each in weights], f"{path}: its weights do not have the shapes {shapes}"
    )
    remaining = iter(weights)
    return jax.tree.map(lambda leaf: next(remaining) if is_weight(leaf) else leaf, like)


def save_network(path: str | Path, network: Network, overwrite: bool = False) -> None:
    """Write a network's weights as float16, for `load_network` and `gpgrid denoise --weights`.

    Args:
        path: An .npz file.
        network: The `network` of the preset `learned`, as after training through `apply`.
        overwrite: Replace a file that is there.

    Example:
        >>> gg.save_network("network.npz", gg.presets["learned"].network)
        >>> gg.load_network("network.npz").widths
        (48, 96, 128)
    """
    with atomic_write(Path(path), overwrite) as draft, draft.open("wb") as file:
        write_network(file, network)
