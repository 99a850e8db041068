"""A network's weights in an .npz file: float16 arrays by name, and the format's version."""

from pathlib import Path
from typing import IO, Any

import numpy as np

from gpgrid_jax.errors import reading_arrays, require
from gpgrid_jax.images.group.network import Network, layer_shapes

# It changes with the layers, the inputs, or the passes of the preset `learned`.
FORMAT_VERSION = 2
_SHIPPED = Path(__file__).with_name("learned.npz")
_MOST_BYTES = 2**28


def write_network(file: IO[bytes], network: Network) -> None:
    arrays: dict[str, Any] = {name: np.asarray(array, np.float16) for name, array in network.weights.items()}
    np.savez(file, format_version=FORMAT_VERSION, **arrays)


def load_network(path: str | Path = "learned") -> Network:
    """The weights that `gpgrid train` or `save_network` wrote, or ours.

    Args:
        path: An .npz file of up to 256 MB, or "learned".

    Returns:
        The `network` setting of the preset `learned`.

    Example:
        >>> method = dataclasses.replace(gg.presets["learned"], network=gg.load_network("learned"))
        >>> method.network.widths
        (48, 96, 128)
    """
    with reading_arrays(path, "gpgrid train"), np.load(_SHIPPED if path == "learned" else path) as saved:
        version, size = int(saved["format_version"]), sum(f.file_size for f in saved.zip.filelist)
        remedy = "upgrade gpgrid" if version > FORMAT_VERSION else "train them again"
        require(version == FORMAT_VERSION, f"holds weights of format {version}; {remedy}")
        require(size <= _MOST_BYTES, f"holds {size:,} bytes, over the limit of {_MOST_BYTES:,}")
        network = Network({name: np.float32(saved[name]) for name in saved if name != "format_version"})
        shapes = {name: array.shape for name, array in network.weights.items()}
        require(shapes == layer_shapes(network.widths), "its layers do not fit together")
        require(all(np.isfinite(array).all() for array in network.weights.values()), "holds NaN or infinity")
    return network
