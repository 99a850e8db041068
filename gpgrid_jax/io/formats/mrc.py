"""MRC and CCP4 maps, through mrcfile. Axes stay in the file's order, whatever directions it gives them."""

import math
import textwrap
from pathlib import Path
from typing import BinaryIO

import mrcfile
import numpy as np
from mrcfile import utils

from gpgrid_jax.errors import require
from gpgrid_jax.io.calibration import Calibration
from gpgrid_jax.io.formats.streams import check_held, compressed, uncompressed
from gpgrid_jax.io.picture import ImageFile, Picture, check_size

_ANGSTROMS = 1e4  # in a micrometre
_LABELS, _LABEL_LENGTH = 10, 80


def read(path: Path) -> ImageFile:
    with uncompressed(path) as file:
        check_held(path, _extended_bytes(file.read(1024)))
    # Microscopes' own programs often leave out the format's mark, which only a permissive reader overlooks.
    with mrcfile.open(path, permissive=True, header_only=True) as source:
        header = source.header
        values = math.prod(map(int, (header.nx, header.ny, header.nz)))
        check_size(int(header.ny), int(header.nx), values)
        dtype = utils.data_dtype_from_header(header)
        require(dtype.kind in "iuf", f"holds {dtype} values, not real numbers")
        check_held(path, int(header.nsymbt) + values * dtype.itemsize)
    with mrcfile.open(path, permissive=True) as source:
        require(source.data is not None, "is cut short")
        stored, extended = source.data.astype(dtype.newbyteorder("=")), source.extended_header.copy()
        stack, sizes = source.is_image_stack(), source.voxel_size.item()
    axes = ("IYX" if stack else "QZYX")[-stored.ndim :]
    directions = (int(header.mapc), int(header.mapr), int(header.maps))
    spacing = {axis: sizes[(n - 1) % 3] / _ANGSTROMS for axis, n in zip("XYZ", directions, strict=True)}
    calibration = Calibration.of({axis: size for axis, size in spacing.items() if axis in axes})
    return ImageFile((Picture(stored, axes, calibration=calibration, native=(header.copy(), extended)),))


def _extended_bytes(header: bytes) -> int:
    """What mrcfile would reserve on opening. The mode shows the byte order, or if it is 0, the stamp does."""
    mode = header[12:16]
    big = mode[0] == 0 if any(mode) else header[212:213] == b"\x11"
    return int.from_bytes(header[92:96], "big" if big else "little", signed=True)


def write(image: ImageFile, file: BinaryIO, suffix: str) -> None:
    (picture,) = image.pictures
    with mrcfile.new(file.name, overwrite=True) as result:
        if picture.native:
            header, extended = picture.native
            result.set_data(
                picture.stored.astype(picture.stored.dtype.newbyteorder(header.mode.dtype.byteorder))
            )
            result.set_extended_header(extended)
            for name in set(header.dtype.names) - {"mode", "map", "machst", "dmin", "dmax", "dmean", "rms"}:
                result.header[name] = header[name]
        else:
            volumes = picture.in_order("QZYX")
            result.set_data(volumes.reshape([n for n in volumes.shape[:2] if n > 1] + [*volumes.shape[2:]]))
            if result.data.ndim == 3 and volumes.shape[1] == 1:
                result.set_image_stack()
            result.voxel_size = tuple(picture.calibration.spacing.get(axis, 0) * _ANGSTROMS for axis in "XYZ")
        used = int(np.clip(result.header.nlabl, 0, _LABELS))
        lines = textwrap.wrap(image.metadata.history, _LABEL_LENGTH)[: _LABELS - used]
        result.header.label[used : used + len(lines)] = lines
        result.header.nlabl = used + len(lines)
    if suffix.endswith(".gz"):  # mrcfile's own level of compression takes twenty times as long
        content = Path(file.name).read_bytes()
        file.truncate(0)
        with compressed(file, suffix) as stream:
            stream.write(content)
