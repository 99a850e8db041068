"""OME-Zarr up to version 0.5, and plain Zarr arrays, through zarr-python."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zarr

from gpgrid_jax.errors import require
from gpgrid_jax.io.calibration import Calibration, in_standard_units
from gpgrid_jax.io.picture import MAX_VALUES, ImageFile, Picture, check_size

MAX_STORE_VALUES = 10**13
_MANY_CHUNKS, _SMALL_CHUNK = 2**20, 256
_CHUNK = {"z": 32, "y": 256, "x": 256}
_TYPES = {"t": "time", "c": "channel"}


class Pyramid(NamedTuple):
    """An image in a store, not yet read: its group's path, and its arrays from the finest down."""

    path: str
    levels: list[Any]
    axes: str
    calibration: Calibration


def pyramids(path: Path) -> list[Pyramid]:
    """Every image of a store, such as the fields of a plate. Label images are left out."""
    root = zarr.open(path, mode="r")
    found = list(_pyramids_in(root))
    require(found, "holds no OME-Zarr image; name the folder of one of its arrays")
    for level in (level for pyramid in found for level in pyramid.levels):
        require(level.dtype.kind in "biuf", f"holds {level.dtype} values, not real numbers")
        require(level.ndim > 1, "holds an array with fewer than two axes")
        _check_chunks(level)
    values = sum(pyramid.levels[0].size for pyramid in found)
    require(
        values <= MAX_STORE_VALUES, f"{values:,} values is over the limit of {MAX_STORE_VALUES:,} a store"
    )
    return found


def _check_chunks(array: Any) -> None:
    """A chunk is decoded whole, however small the array, and each one costs time and a place in an index."""
    each = math.prod(array.chunks)
    require(array.size > 0, "holds no pixels")
    require(each <= MAX_VALUES, f"{each:,} values is over the limit of {MAX_VALUES:,} a chunk")
    in_shard = math.prod(array.shards or array.chunks) // each
    require(in_shard <= _MANY_CHUNKS, f"{in_shard:,} chunks is over the limit of {_MANY_CHUNKS:,} a shard")
    along = max(-(-length // chunk) for length, chunk in zip(array.shape, array.chunks, strict=True))
    require(along <= _MANY_CHUNKS, f"{along:,} chunks is over the limit of {_MANY_CHUNKS:,} an axis")
    require(
        each >= _SMALL_CHUNK or array.size <= _MANY_CHUNKS * each,
        f"{array.size // each:,} chunks of under {_SMALL_CHUNK} values is over the limit of {_MANY_CHUNKS:,}",
    )


def _pyramids_in(node: Any) -> Iterator[Pyramid]:
    if isinstance(node, zarr.Array):
        names = getattr(node.metadata, "dimension_names", None) or node.attrs.get("_ARRAY_DIMENSIONS", ())
        yield Pyramid(node.path, [node], _letters(names, node.ndim), Calibration.of({}))
        return
    described = node.attrs.get("ome", node.attrs)
    if "image-label" in described or "labels" in described:
        return
    if "multiscales" not in described:
        for _, group in sorted(node.groups()):
            yield from _pyramids_in(group)
        return
    seen = set()
    for image in described["multiscales"]:
        require("coordinateSystems" not in image, "is in a version of OME-Zarr after 0.5, which is not read")
        levels = [node[dataset["path"]] for dataset in image["datasets"]]
        require(levels[0].path not in seen, "holds several pyramids of one image, which is not read")
        seen.add(levels[0].path)
        # Before version 0.4 an axis is just a name, and before 0.3 there are always these five.
        axes = [{"name": axis} if isinstance(axis, str) else axis for axis in image.get("axes", "tczyx")]
        kinds = {kind: name for name, kind in _TYPES.items()}
        letters = _letters([kinds.get(axis.get("type", ""), axis["name"]) for axis in axes], levels[0].ndim)
        steps = [
            *image["datasets"][0].get("coordinateTransformations", ()),
            *image.get("coordinateTransformations", ()),
        ]
        scale = np.prod([step["scale"] for step in steps if "scale" in step] or [[0] * len(axes)], axis=0)
        spacing = {
            letter: in_standard_units(size, axis.get("unit", ""))
            for letter, size, axis in zip(letters, scale, axes, strict=False)
            if letter in "XYZT"
        }
        names = [channel.get("label", "") for channel in described.get("omero", {}).get("channels", ())]
        yield Pyramid(node.path, levels, letters, Calibration.of(spacing, names, image.get("name") or ""))


def _letters(names: Any, count: int) -> str:
    """A picture's axes. Without names for rows and columns, they are the last two."""
    letters = "".join(str(name).upper() if str(name).upper() in [*"TCZYX"] else "Q" for name in names)
    return letters if len(letters) == count and {"Y", "X"} <= set(letters) else "Q" * (count - 2) + "YX"


def read(path: Path) -> ImageFile:
    """The finest level of each image, whole. `gpgrid denoise` streams a store that goes to a store."""
    found = pyramids(path)
    values = sum(pyramid.levels[0].size for pyramid in found)
    for _, (array, *_), axes, _ in found:
        check_size(array.shape[axes.index("Y")], array.shape[axes.index("X")], values)
    return ImageFile(
        tuple(
            Picture(array[...].astype(array.dtype.newbyteorder("=")), axes, calibration=calibration)
            for _, (array, *_), axes, calibration in found
        )
    )


def write(image: ImageFile, folder: Path, suffix: str) -> None:
    """As version 0.4, which most programs read. A stack of unknown kind lies along z, or else t."""
    (picture,) = image.pictures
    spare = next((letter for letter in "ZT" if letter not in picture.axes), "T")
    order = "TCSZYX".replace(spare, f"{spare}Q")
    values = picture.in_order(order)
    lengths = dict(zip(order, values.shape, strict=True))
    lengths["C"] *= lengths.pop("S")
    lengths[spare] *= lengths.pop("Q")
    sizes = {axis.lower(): length for axis, length in lengths.items() if length > 1 or axis in "YX"}
    spacing, channels, name = picture.calibration
    axes = [
        {"name": axis, "type": _TYPES.get(axis, "space")}
        | ({"unit": "second" if axis == "t" else "micrometer"} if axis.upper() in spacing else {})
        for axis in sizes
    ]
    scale = [{"type": "scale", "scale": [spacing.get(axis.upper(), 1.0) for axis in sizes]}]
    pyramid = {"version": "0.4", "name": name, "axes": axes}
    attributes: dict[str, Any] = {
        "multiscales": [pyramid | {"datasets": [{"path": "0", "coordinateTransformations": scale}]}]
    }
    if len(channels) == lengths["C"]:
        low, high = (float(np.nan_to_num(end.reduce(values, axis=None))) for end in (np.fmin, np.fmax))
        window = {"min": low, "max": high, "start": low, "end": high}
        attributes["omero"] = {
            "channels": [{"label": c, "color": "FFFFFF", "window": window} for c in channels]
        }
    group = zarr.create_group(
        folder, zarr_format=2, attributes=with_history(attributes, image.metadata.history)
    )
    group.create_array(
        "0",
        data=values.reshape(*sizes.values()),
        chunks=tuple(min(length, _CHUNK.get(axis, 1)) for axis, length in sizes.items()),
        chunk_key_encoding={"name": "v2", "separator": "/"},
    )


def with_history(attributes: dict[str, Any], line: str) -> dict[str, Any]:
    earlier = str(attributes.get("history", ""))
    return attributes | ({"history": "\n".join(filter(None, [earlier, line]))} if line else {})
