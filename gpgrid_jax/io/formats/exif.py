"""EXIF data: the orientation, and the way in and out of a TIFF file's own directories."""

import re
import struct
import warnings
from dataclasses import replace
from typing import BinaryIO

from PIL import Image, TiffImagePlugin
from PIL.ExifTags import IFD, Base

from gpgrid_jax.io.picture import Metadata

HEADER = b"Exif\0\0"
TEXT_TAGS = (Base.Make, Base.Model, Base.Software, Base.DateTime, Base.Artist, Base.Copyright)
_DIRECTORIES = (IFD.Exif, IFD.GPSInfo)

Directories = dict[int, dict[int, object]]


def parse(exif: bytes | None) -> Image.Exif:
    """The tags; none if the block is damaged, which viewers overlook too."""
    tags = Image.Exif()
    try:
        with warnings.catch_warnings(action="ignore"):
            tags.load(exif or b"")
    except SyntaxError, struct.error:
        return Image.Exif()
    return tags


def orientation_of(exif: bytes | None) -> int:
    return parse(exif).get(Base.Orientation, 1)


def without_orientation(metadata: Metadata, orientation: int) -> Metadata:
    """The metadata of a picture that has been turned upright from `orientation`."""
    tags = parse(metadata.exif)
    tags[Base.Orientation] = 1
    xmp = metadata.xmp and re.sub(rb'(tiff:Orientation(?:="|>))\d', rb"\g<1>1", metadata.xmp)
    dpi = metadata.dpi[::-1] if metadata.dpi and orientation > 4 else metadata.dpi
    return replace(metadata, exif=tags.tobytes().removeprefix(HEADER), xmp=xmp, dpi=dpi)


def with_history(metadata: Metadata) -> Metadata:
    """The metadata with its `history` added to EXIF's record."""
    tags = parse(metadata.exif)
    tags[Base.ImageHistory] = "\n".join(filter(None, [tags.get(Base.ImageHistory), metadata.history]))
    return replace(metadata, exif=tags.tobytes().removeprefix(HEADER))


def from_tiff(file: BinaryIO) -> bytes | None:
    """The camera's tags on the first page of a TIFF file, as an EXIF block."""
    source, kept = Image.Exif(), Image.Exif()
    file.seek(0)
    source.load_from_fp(file)
    kept.update({tag: source[tag] for tag in TEXT_TAGS if tag in source})
    kept.update(directories(source))
    return kept.tobytes().removeprefix(HEADER) if kept else None


def directories(tags: Image.Exif) -> Directories:
    """The exposure and position directories, without the pointer that a new file would leave dangling."""
    found = {int(code): dict(tags.get_ifd(code)) for code in _DIRECTORIES if code in tags}
    return {
        code: {k: v for k, v in entries.items() if k != IFD.Interop}
        for code, entries in found.items()
        if entries
    }


def append_directory(file: BinaryIO, code: int, entries: dict[int, object], entry_offset: int) -> None:
    """Add a directory to a classic TIFF file, and turn the entry at `entry_offset` into its pointer."""
    file.seek(0)
    header = file.read(8)
    directory = TiffImagePlugin.ImageFileDirectory_v2(header, group=code)
    directory.update(entries)
    end = file.seek(0, 2)
    start = end + end % 2
    file.write(bytes(start - end) + directory.tobytes(start))
    file.seek(entry_offset)
    file.write(struct.pack(("<" if header[:2] == b"II" else ">") + "HHII", code, 4, 1, start))
