"""How a channel's noise differs between planes and places, beyond what its intensity explains."""

import math
from dataclasses import replace

import numpy as np

from gpgrid_jax.images.noise.blocks import (
    HIGH,
    SIDE,
    Blocks,
    band_mean,
)
from gpgrid_jax.images.noise.levels import local_variances
from gpgrid_jax.images.noise.model import ChannelNoise


def plane_variances(blocks: Blocks, shape: tuple[int, ...], noise: ChannelNoise) -> np.ndarray | None:
    """The `local_variances` of a plane of this shape, from the blocks that tile it."""
    return local_variances(*_relative_energy(blocks, shape, noise))


def with_levels(noise: ChannelNoise, grids: list[np.ndarray | None], stack: tuple[int, ...]) -> ChannelNoise:
    """The model with each plane's local variances: relative to it, or None if unknown."""
    found = [grid for grid in grids if grid is not None]
    typical = float(np.median([np.median(grid) for grid in found])) if found else 1.0
    # The flattest blocks measure white noise best, so small differences from their level are left alone.
    typical = typical if abs(math.log(typical)) > 0.3 else 1.0
    noise = replace(noise, std=noise.std * math.sqrt(typical), gain=noise.gain * typical)
    differs = [
        grid is not None and (grid.size > 1 or abs(math.log(grid.item() / typical)) > 0.3) for grid in grids
    ]
    if not any(differs):
        return noise
    relative = np.broadcast_arrays(
        *(
            np.sqrt(g / typical) if d and g is not None else np.ones((1, 1))
            for g, d in zip(grids, differs, strict=True)
        )
    )
    return replace(noise, relative=np.array(relative, np.float32).reshape(*stack, *relative[0].shape))


def scatter(blocks: Blocks, shape: tuple[int, ...], noise: ChannelNoise) -> float:
    """How much the level of a plane's noise differs from block to block, beyond what the model predicts."""
    energy, counts = _relative_energy(blocks, shape, noise)
    logs = np.where(counts, np.log(band_mean(energy, HIGH) + 1e-30), np.nan)
    steps = np.abs(np.r_[np.diff(logs, axis=0).ravel(), np.diff(logs, axis=1).ravel()])
    return float(steps[~np.isnan(steps)].clip(max=2).sum() / max(np.sum(~np.isnan(steps)), 1))


def _relative_energy(
    blocks: Blocks, shape: tuple[int, ...], noise: ChannelNoise
) -> tuple[np.ndarray, np.ndarray]:
    """The energies of a plane's abutting blocks over what the model predicts, and which blocks count."""
    grid = [length // SIDE for length in shape]
    variance = np.float32(noise.gain * blocks.mean + noise.offset)
    # A few photons are too far from Gaussian.
    counts = (blocks.complete if noise.gain else blocks.is_usable) & (variance > 4 * noise.gain**2)
    energy = blocks.energy / np.where(counts, variance, 1)[:, None]
    return energy.reshape(*grid, -1), counts.reshape(grid)
