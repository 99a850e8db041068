"""NumPy's own files."""

import math
from pathlib import Path
from typing import BinaryIO

import numpy as np

from gpgrid_jax.errors import require
from gpgrid_jax.io.formats.streams import check_held, uncompressed
from gpgrid_jax.io.picture import ImageFile, Picture, check_size


def read(path: Path, channel_axis: int | None, named: str | None) -> ImageFile:
    """Unless they are `named`, the last two axes besides `channel_axis` are rows and columns.

    A single axis is one row.
    """
    with uncompressed(path) as file:
        first_version = np.lib.format.read_magic(file) == (1, 0)
        read_header = (
            np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
        )
        shape, _, dtype = read_header(file)
    require(dtype.kind in "biuf", f"holds {dtype} values; only real numbers can be denoised")
    padded = (1,) * (2 - len(shape)) + shape
    axes = _axes(padded, channel_axis) if named is None or len(shape) < 2 else _named_axes(shape, named)
    check_size(padded[axes.index("Y")], padded[axes.index("X")], math.prod(padded))
    check_held(path, math.prod(padded) * dtype.itemsize)
    values = np.load(path).astype(dtype.newbyteorder("="), copy=False).reshape(padded)
    colour = axes[-1] == "S" and padded[-1] == 3
    return ImageFile((Picture(values, axes, "RGB" if colour else "grey", native=len(shape)),))


def write(image: ImageFile, file: BinaryIO, suffix: str) -> None:
    (picture,) = image.pictures
    values, dimensions = picture.stored, picture.native
    np.save(file, values if dimensions is None else values.reshape(values.shape[values.ndim - dimensions :]))


def _named_axes(shape: tuple[int, ...], named: str) -> str:
    require(len(named) == len(shape), f"an array of shape {shape} needs {len(shape)} letters in --axes")
    axes = "".join(letter.upper() if letter in "tzcyx" else "Q" for letter in named)
    return axes[:-1] + axes[-1].replace("C", "S")


def _axes(shape: tuple[int, ...], channel_axis: int | None) -> str:
    count = len(shape)
    if channel_axis is None or count == 2:
        require(
            count == 2 or shape[-1] not in (3, 4),
            f"an array of shape {shape} may be colour or a stack; pass --channel-axis -1, or --axes",
        )
        return "Q" * (count - 2) + "YX"
    require(-count <= channel_axis < count, f"an array of shape {shape} has no axis {channel_axis}")
    axes, position = "Q" * (count - 3) + "YX", channel_axis % count
    return axes[:position] + ("S" if position == count - 1 else "C") + axes[position:]
