"""Read and write image files so that values, depth, alpha and metadata come back as they went in."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from logging.handlers import BufferingHandler
from pathlib import Path

import numpy as np
from jaxtyping import Shaped

from gpgrid_jax.errors import InputError, concerning, require
from gpgrid_jax.io.atomic import atomic_write
from gpgrid_jax.io.formats.catalogue import FORMATS, SUFFIXES, ZARR, Format, recognise, suffix_of
from gpgrid_jax.io.picture import ImageFile, Picture
from gpgrid_jax.io.stores import atomic_folder, is_store


def read_image(path: Path, channel_axis: int | None = None, axes: str | None = None) -> ImageFile:
    """Read a file by its content, whatever its name. Only `.npy` needs to be told its axes.

    Args:
        path: The file.
        channel_axis: The axis of a `.npy` file's channels.
        axes: Or a letter for each of its axes, such as "zyx".

    Returns:
        The file's `pictures` and `metadata`.

    Example:
        >>> from gpgrid_jax.io import images, samples
        >>> images.read_image(samples.sample_path("camera")).pictures[0].planes().shape
        (512, 512, 1)
    """
    try:
        kind = recognise(path)
        needs: dict[str, list[object]] = {"npy": [channel_axis, axes], "pillow": [kind.name]}
        module = kind.module()
        with decoding(kind.name):
            return replace(module.read(path, *needs.get(kind.codec, [])), format=kind.name)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error


def images_in(folder: Path) -> list[Path]:
    """The image files directly in a folder, going by their names; hidden ones are left out."""
    paths = [path for path in files_in(folder) if suffix_of(path) in SUFFIXES]
    if not paths:
        others = sorted({suffix_of(path) for path in files_in(folder)} - {""})
        raise InputError(
            f"{folder}: holds no image files" + f" that are read, only {', '.join(others)}" * bool(others)
        )
    return paths


def files_in(folder: Path) -> list[Path]:
    """The files and Zarr stores directly in a folder, without hidden ones."""
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror}") from error
    return [path for path in paths if not path.name.startswith(".") and (not path.is_dir() or is_store(path))]


def read_planes(path: Path, channel_axis: int | None, axes: str | None) -> Shaped[np.ndarray, "*stack h w c"]:
    """A mask or a map. If it is a `.npy` file, the image's axes apply to it where they can."""
    try:
        return read_image(path, channel_axis, axes).pictures[0].planes()
    except InputError:
        return read_image(path).pictures[0].planes()


def write_image(image: ImageFile, path: Path, overwrite: bool = False) -> None:
    """Write in the format that the suffix names, whole or not at all.

    Args:
        image: As `read_image` gives it.
        path: Where to write.
        overwrite: Replace a file that exists.

    Example:
        >>> from gpgrid_jax.io import images, samples
        >>> images.write_image(images.read_image(samples.sample_path("camera")), Path("camera.tif"))
        >>> images.read_image(Path("camera.tif")).format
        'TIFF'
    """
    with drafted_image(image, path, overwrite):
        pass


@contextmanager
def drafted_image(image: ImageFile, path: Path, overwrite: bool = False) -> Iterator[None]:
    """Write a hidden file now, and put it in place if the block succeeds."""
    kind = output_format(image, path)
    if kind.name != image.format:
        image = _converted(image, kind)
    else:
        image = replace(image, pictures=tuple(picture.indexed() for picture in image.pictures))
    with (atomic_folder if kind is ZARR else atomic_write)(path, overwrite) as draft:
        with nullcontext(draft) if kind is ZARR else draft.open("w+b") as file:
            try:
                kind.module().write(image, file, suffix_of(path))
            except (ValueError, OverflowError) as error:  # such as WebP's limit of 16383 pixels a side
                raise InputError(f"{path}: cannot be written as {kind.name}: {error}") from error
        yield


def output_format(image: ImageFile, path: Path) -> Format:
    """The format of `path`, if it can hold the image without losing depth, alpha or planes."""
    kind = SUFFIXES.get(suffix_of(path))
    if kind is None or kind.read_only:
        known = (kind.suffixes[0] for kind in FORMATS if not kind.read_only)
        raise InputError(f"{path}: the name must end in a format's suffix, such as {', '.join(known)}")
    with concerning(path):
        kind.module()
    first = image.pictures[0] if kind.name == image.format else image.pictures[0].unscaled()
    held = not kind.dtypes or first.stored.dtype.name in kind.dtypes
    require(held, f"{path}: {kind.name} cannot hold {first.stored.dtype.name} values; use .tif")
    if kind.name != image.format or kind is ZARR:
        require(kind.several or len(image.pictures) == 1, f"{path}: only TIFF holds several images; use .tif")
        lost = _lost(first, kind)
        require(not lost, f"{path}: {kind.name} cannot hold {lost}; use .tif")
    return kind


def _lost(picture: Picture, kind: Format) -> str | None:
    if picture.valid is not None and not picture.valid.all() and kind.name != "TIFF":
        return "this image's mask"
    marked = (
        picture.no_data is not None
        and picture.stored.dtype.kind != "f"
        and (picture.stored == picture.no_data).any()
    )
    if marked and kind.name not in ("TIFF", "FITS"):
        return "this image's no-data value"
    if kind.colours and picture.colour not in kind.colours:
        return picture.colour
    if picture.alphas > kind.alpha and kind.colours:
        return "this image's alpha"
    if picture.frames > 1 and not kind.stacks:
        return f"{picture.frames} planes"
    if picture.bands and (not kind.stacks or kind.colours == ("grey",)):
        return f"{picture.samples - picture.alphas} channels"
    return None


def _converted(image: ImageFile, kind: Format) -> ImageFile:
    """Ready for another format: upright, since not every format or viewer heeds an orientation."""
    from gpgrid_jax.io.formats.exif import without_orientation

    pictures = tuple(_plain(picture, kind) for picture in image.pictures)
    orientation = image.pictures[0].orientation
    metadata = image.metadata if orientation == 1 else without_orientation(image.metadata, orientation)
    return ImageFile(pictures, metadata, kind.name)


def _plain(picture: Picture, kind: Format) -> Picture:
    """Without what only its own format understands."""
    picture = replace(picture.unscaled().upright().straight(), native=None)
    if picture.no_data is not None and picture.stored.dtype.kind == "f":
        stored = np.where(picture.stored == picture.no_data, np.nan, picture.stored)
        picture = replace(picture, stored=stored, no_data=None)
    if picture.palette is None:
        return picture
    if picture.indices is None and picture.stored.dtype == np.uint8:
        palette = (picture.palette >> 8 * (picture.palette.itemsize - 1)).astype(np.uint8)
        picture = replace(picture, palette=palette)
        if kind.palettes and palette.shape[1] == 3:
            return picture
        picture = picture.coloured() if kind.codec == "pillow" else picture
    return replace(picture, palette=None, indices=None, top=None)


@contextmanager
def decoding(name: str) -> Iterator[None]:
    """Turn whatever a decoder raises on a damaged file into one line.

    tifffile only logs missing pages and strips, and returns the rest, so its errors count unless about a tag.
    """
    log = BufferingHandler(capacity=2**31)
    loggers = [logging.getLogger(library) for library in ("tifffile", "imagecodecs", "liffile")]
    for logger in loggers:
        logger.addHandler(log)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
        for record in log.buffer:
            if record.levelno >= logging.ERROR and "TiffTag" not in record.getMessage():
                raise EOFError(re.sub("<.*?>", "", record.getMessage()))
    except InputError, MemoryError:
        raise
    except Exception as error:
        reason = " ".join(str(error).split()) or type(error).__name__
        raise InputError(f"is damaged, or a kind of {name} that cannot be read: {reason}") from error
    finally:
        for logger in loggers:
            logger.removeHandler(log)
