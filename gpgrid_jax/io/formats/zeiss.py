"""Zeiss's CZI, through pylibCZIrw, which joins a mosaic's tiles."""

import math
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from pylibCZIrw import czi

from gpgrid_jax.io.calibration import Calibration
from gpgrid_jax.io.formats.microscopes import check_sizes, pictures
from gpgrid_jax.io.formats.streams import check_held
from gpgrid_jax.io.picture import ImageFile, Picture

_ENTRY_BYTES = 32  # the least that a plane takes in the directory


def read(path: Path) -> ImageFile:
    with czi.open_czi(str(path)) as source:
        box = source.total_bounding_box_no_pyramid
        planes = {
            axis: end - start for axis, (start, end) in box.items() if axis not in "YX" and end > start + 1
        }
        scenes = source.scenes_bounding_rectangle_no_pyramid or {
            None: source.total_bounding_rectangle_no_pyramid
        }
        check_sizes(planes | {"Y": area.h, "X": area.w} for area in scenes.values())
        check_held(path, _ENTRY_BYTES * math.prod(planes.values()))
        calibration = _calibration(ElementTree.fromstring(source.raw_metadata))
        return ImageFile(
            tuple(_scene(source, planes, scene, area, calibration) for scene, area in scenes.items())
        )


def _scene(source: Any, planes: dict[str, int], scene: int | None, area: Any, known: Calibration) -> Picture:
    indices = np.ndindex(*planes.values())
    values = np.stack([source.read(area, dict(zip(planes, at, strict=True)), scene) for at in indices])
    values = values.reshape(*planes.values(), *values.shape[1:])
    colour = values.shape[-1] == 3  # blue first
    return pictures(
        values[..., ::-1] if colour else values[..., 0], "".join(planes) + "YX" + "S" * colour, known
    )[0]


def _calibration(root: ElementTree.Element) -> Calibration:
    distances = root.findall("Metadata/Scaling/Items/Distance")
    spacing = {item.get("Id", ""): float(item.findtext("Value") or 0) * 1e6 for item in distances}
    spacing = {axis: spacing.get(axis, 0) for axis in "XYZ"}
    axes = "Metadata/Information/Image/Dimensions"
    spacing["T"] = float(root.findtext(f"{axes}/T/Positions/Interval/Increment") or 0)
    return Calibration.of(
        spacing, [item.get("Name", "") for item in root.findall(f"{axes}/Channels/Channel")]
    )
