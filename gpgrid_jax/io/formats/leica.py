"""Leica's LIF, through liffile."""

from pathlib import Path
from typing import Any

import liffile

from gpgrid_jax.errors import require
from gpgrid_jax.io.calibration import Calibration
from gpgrid_jax.io.formats.microscopes import check_sizes, pictures
from gpgrid_jax.io.formats.streams import uncompressed
from gpgrid_jax.io.picture import ImageFile


def read(path: Path) -> ImageFile:
    with uncompressed(path) as file, liffile.LifFile(file) as source:
        images = list(source.images)
        require(not any(image.is_flim for image in images), "holds raw FLIM data, which is not read")
        check_sizes(image.sizes for image in images)
        found = (
            pictures(image.asarray(), "".join(image.sizes), _calibration(image), "M") for image in images
        )
        return ImageFile(tuple(picture for places in found for picture in places))


def _calibration(image: Any) -> Calibration:
    """Channels are named after their dyes where each has one, and else after their colours."""
    steps = {axis: at[1] - at[0] for axis, at in image.coords.items() if axis in "XYZT" and len(at) > 1}
    spacing = {axis: step * (1 if axis == "T" else 1e6) for axis, step in steps.items()}
    colours = [channel.get("LUTName", "") for channel in image.xml_element.iter("ChannelDescription")]
    bands = image.xml_element.iter("MultiBand")
    dyes = list(dict.fromkeys(band.get("DyeName") for band in bands if band.get("DyeName")))
    return Calibration.of(spacing, dyes if len(dyes) == len(colours) else colours, image.path)
