"""Nikon's ND2, through nd2."""

from pathlib import Path

import nd2

from gpgrid_jax.io.calibration import Calibration
from gpgrid_jax.io.formats.microscopes import check_sizes, pictures
from gpgrid_jax.io.formats.streams import uncompressed
from gpgrid_jax.io.picture import ImageFile


def read(path: Path) -> ImageFile:
    with uncompressed(path) as file, nd2.ND2File(file) as source:
        check_sizes([source.sizes])
        channels = getattr(source.metadata, "channels", None) or []
        known = channels[0].volume.axesCalibrated if channels else (False,) * 3
        sizes = zip("XYZ", source.voxel_size(), known, strict=True)
        spacing = {axis: size for axis, size, calibrated in sizes if calibrated and axis in source.sizes}
        for loop in source.experiment:
            if loop.type == "TimeLoop":
                spacing["T"] = loop.parameters.periodMs / 1e3
        calibration = Calibration.of(spacing, [channel.channel.name for channel in channels])
        # The array may be a view of the open file.
        return ImageFile(tuple(pictures(source.asarray().copy(), "".join(source.sizes), calibration, "P")))
