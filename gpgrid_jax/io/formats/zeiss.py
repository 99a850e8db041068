"""Zeiss's CZI, through czifile, which joins a mosaic's tiles."""

import math
from pathlib import Path
from xml.etree import ElementTree

import czifile

from gpgrid_jax.io.calibration import Calibration
from gpgrid_jax.io.formats.microscopes import check_sizes, pictures
from gpgrid_jax.io.formats.streams import check_held, uncompressed
from gpgrid_jax.io.picture import ImageFile

_ENTRY_BYTES = 32  # the least that a plane takes in the directory


def read(path: Path) -> ImageFile:
    with uncompressed(path) as file, czifile.CziFile(file) as source:
        # Naming axes puts them in that order.
        scenes = [s(**{axis: None for axis in "TZC" if axis in s.dims}) for s in source.scenes.values()]
        check_sizes(scene.sizes for scene in scenes)
        planes = (math.prod(n for axis, n in s.sizes.items() if axis not in "YXS") for s in scenes)
        check_held(path, _ENTRY_BYTES * sum(planes))
        calibration = _calibration(ElementTree.fromstring(source.metadata() or "<ImageDocument/>"))
        return ImageFile(tuple(pictures(scene.asarray(), scene.axes, calibration)[0] for scene in scenes))


def _calibration(root: ElementTree.Element) -> Calibration:
    distances = root.findall("Metadata/Scaling/Items/Distance")
    spacing = {item.get("Id", ""): float(item.findtext("Value") or 0) * 1e6 for item in distances}
    spacing = {axis: spacing.get(axis, 0) for axis in "XYZ"}
    axes = "Metadata/Information/Image/Dimensions"
    spacing["T"] = float(root.findtext(f"{axes}/T/Positions/Interval/Increment") or 0)
    return Calibration.of(
        spacing, [item.get("Name", "") for item in root.findall(f"{axes}/Channels/Channel")]
    )
