"""NIfTI-1 and NIfTI-2, through nibabel. Its axes run x, y, z, t; pictures hold them the other way round."""

import math
from pathlib import Path
from typing import Any, BinaryIO

import nibabel
import numpy as np

from gpgrid_jax.errors import require
from gpgrid_jax.io.calibration import Calibration, in_standard_units
from gpgrid_jax.io.formats.streams import check_held, compressed, uncompressed
from gpgrid_jax.io.picture import ImageFile, Picture, check_size

_AXES = "XYZTCQQ"
_COMMENT = 6  # the code of an extension that holds text


def read(path: Path) -> ImageFile:
    with uncompressed(path) as file:
        kind: Any = nibabel.Nifti2Image if file.read(7)[4:] == b"n+2" else nibabel.Nifti1Image
        file.seek(0)
        source = kind.from_stream(file)
        shape = source.shape + (1,) * (2 - len(source.shape))
        check_size(shape[1], shape[0], math.prod(map(int, shape)))
        dtype = source.get_data_dtype()
        require(dtype.kind in "iuf", f"holds {dtype} values, not real numbers")
        check_held(path, int(source.dataobj.offset) + math.prod(map(int, shape)) * dtype.itemsize)
        stored = np.array(source.dataobj.get_unscaled(), dtype.newbyteorder("=")).reshape(shape).T
    space, time = source.header.get_xyzt_units()
    spacing = {
        axis: in_standard_units(size, time if axis == "T" else "mm" if space == "unknown" else space)
        for axis, size in zip("XYZT", source.header.get_zooms(), strict=False)
    }
    picture = Picture(
        stored, _AXES[: stored.ndim][::-1], calibration=Calibration.of(spacing), native=source.header
    )
    return ImageFile((picture.scaled(source.dataobj.slope, source.dataobj.inter),))


def write(image: ImageFile, file: BinaryIO, suffix: str) -> None:
    (picture,) = image.pictures
    result: Any
    if picture.native is not None:
        kind = (
            nibabel.Nifti2Image if isinstance(picture.native, nibabel.Nifti2Header) else nibabel.Nifti1Image
        )
        shape = picture.native.get_data_shape()
        # Without an affine, nibabel leaves the header's own two as they are.
        result = kind(picture.stored.T.reshape(shape), None, picture.native, dtype=picture.stored.dtype)
    else:
        result = _new(picture)
    result.header.set_slope_inter(*picture.scale or (1, 0))
    if image.metadata.history:
        note = nibabel.nifti1.Nifti1Extension(_COMMENT, image.metadata.history.encode())
        result.header.extensions.append(note)
    with compressed(file, suffix) as stream:
        result.to_stream(stream)


def _new(picture: Picture) -> Any:
    """Pixel sizes are all the geometry that another format gives. A stack of unknown kind lies along z."""
    values = picture.in_order("CTZQYX" if "Z" not in picture.axes else "CQTZYX")
    first, second = (2, 3) if "Z" not in picture.axes else (1, 2)
    values = values.reshape(*values.shape[:first], -1, *values.shape[second + 1 :]).T
    while values.ndim > 3 and values.shape[-1] == 1:
        values = values[..., 0]
    spacing = picture.calibration.spacing
    sizes = [spacing.get(axis, 1e3) / 1e3 for axis in "XYZ"]
    result = nibabel.Nifti1Image(values, np.diag([*sizes, 1]), dtype=values.dtype)
    result.header.set_zooms([*sizes, spacing.get("T", 1), 1][: values.ndim])
    result.header.set_xyzt_units("mm" if "X" in spacing else None, "sec" if "T" in spacing else None)
    return result
