"""FITS, through Astropy. Every image is a picture; tables, errors and flags pass through."""

import io
import math
import re
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from astropy.io import fits

from gpgrid_jax.errors import require
from gpgrid_jax.io.formats.streams import check_held, compressed, uncompressed
from gpgrid_jax.io.picture import ImageFile, Picture, check_size

# The names that observatories give to extensions which describe an image and are not one.
_ANCILLARY = re.compile(
    r"(^|[^A-Z])(DQ|ERR(ORS?)?|I?VAR(IANCE)?|STAT|SIGMA|RMS|UNCERT\w*|NOISE|WHT|WEIGHTS?|W?MAP|MASK|FLAGS?|QUAL\w*"
    r"|BPM|CON|CTX|SAMP|TIME|EXP\w*|AREA|PSF|WAVE\w*|SEG\w*|WCSDVARR|D2IMARR)($|[^A-Z])"
)
_STORAGE = ("BSCALE", "BZERO", "BLANK", "DATAMIN", "DATAMAX", "CHECKSUM", "DATASUM")

_MOST_AXES, _RECORD = 999, 2880


class _Place(NamedTuple):
    """The units of a file, and which of them a picture is."""

    units: list[Any]
    number: int


def read(path: Path) -> ImageFile:
    length = _checked_length(path)
    with uncompressed(path) as file:
        # Astropy goes back for each unit, and in gzip that means starting over.
        content = io.BytesIO(file.read(length))
    with fits.open(content, do_not_scale_image_data=True, memmap=False) as source:
        units = list(source)
        images = [
            n for n, unit in enumerate(units) if unit.is_image and len(unit.shape) > 1 and all(unit.shape)
        ]
        require(images, "holds no image with two or more axes")
        images = [n for n in images if not _ANCILLARY.search(units[n].name.upper())] or images[:1]
        for unit in units:
            _ = unit.data  # loads it while the file is open
    return ImageFile(tuple(_picture(_Place(units, number)) for number in images))


def _checked_length(path: Path) -> int:
    """The bytes of all units. It comes first, as Astropy loops over as many axes as a header declares."""
    with uncompressed(path) as file:
        values = end = 0
        while file.read(8) in (b"SIMPLE  ", b"XTENSION"):
            file.seek(-8, io.SEEK_CUR)
            header = fits.Header.fromfile(file)
            for key in ("NAXIS", "ZNAXIS", "TFIELDS"):
                require(header.get(key, 0) <= _MOST_AXES, f"{key} is over FITS's limit of {_MOST_AXES}")
            lengths, tiled = (
                [header[f"{key}{n + 1}"] for n in range(header.get(key, 0))] for key in ("NAXIS", "ZNAXIS")
            )
            grouped = header.get("GROUPS") is True  # then the first length is 0, and stands for nothing
            count = header.get("GCOUNT", 1) * (header.get("PCOUNT", 0) + math.prod(lengths[grouped:] or [0]))
            shape = tiled or ([] if "TFIELDS" in header or grouped else lengths)
            if size := math.prod(shape) if shape else count:
                values += size
                columns, rows = shape[:2] if len(shape) > 1 else (1, 1)
                check_size(rows, columns, values)
            require(count >= 0, "is damaged: a header declares a negative size")
            end = file.tell() + count * abs(header["BITPIX"]) // 8
            check_held(path, end)
            file.seek(end := end + -end % _RECORD)
    return end


def _picture(place: _Place) -> Picture:
    unit = place.units[place.number]
    header, stored = unit.header, unit.data.astype(unit.data.dtype.newbyteorder("="))
    axes = "YX"
    for number, length in enumerate(stored.shape[-3::-1], 3):
        kind = str(header.get(f"CTYPE{number}", "")).upper()
        letter = "T" if kind.startswith(("TIME", "UTC", "MJD")) else "C" if kind == "STOKES" else "Z"
        letter = "C" if length == 3 and not kind else letter  # as cameras' programs store colour
        axes = ("Q" if letter in axes or length == 1 else letter) + axes
    blank = header.get("BLANK") if stored.dtype.kind != "f" else None
    picture = Picture(stored, axes, no_data=blank, native=place)
    return picture.scaled(header.get("BSCALE", 1), header.get("BZERO", 0))


def write(image: ImageFile, file: BinaryIO, suffix: str) -> None:
    first = image.pictures[0].native
    units = list(first.units) if first else [fits.PrimaryHDU()]
    checksum = any("CHECKSUM" in unit.header for unit in units)
    for picture in image.pictures:
        number = picture.native.number if first else 0
        units[number] = _unit(picture, units[number].header, number == 0, image.metadata.history)
    # Astropy seeks, and asks a file for its name and mode. Cards that break the standard stay as they are.
    fits.HDUList(units).writeto(encoded := io.BytesIO(), output_verify="ignore", checksum=checksum)
    with compressed(file, suffix) as stream:
        stream.write(encoded.getbuffer())


def _unit(picture: Picture, old: Any, primary: bool, history: str) -> Any:
    """An uncompressed image: tile compression would quantise floats."""
    header = old.copy()
    for key in _STORAGE:
        header.remove(key, ignore_missing=True, remove_all=True)
    stored = picture.stored
    if not picture.native:
        stored = np.moveaxis(stored, [picture.axes.index(letter) for letter in "YX"], [-2, -1])
    if picture.no_data is not None and stored.dtype.kind == "f":
        stored = np.where(stored == picture.no_data, np.nan, stored)
    unit = (fits.PrimaryHDU if primary else fits.ImageHDU)(stored, header, do_not_scale_image_data=True)
    if picture.scale:
        unit.header["BSCALE"], unit.header["BZERO"] = picture.scale
    if picture.no_data is not None and stored.dtype.kind != "f":  # Astropy offsets the types that FITS lacks
        unit.header["BLANK"] = int(picture.no_data - (0 if picture.scale else unit.header.get("BZERO", 0)))
    if history:
        unit.header.add_history(history)
    return unit
