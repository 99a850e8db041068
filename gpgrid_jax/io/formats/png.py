"""PNG. Pixels go through imagecodecs, because Pillow takes 16-bit colour for 8-bit."""

import io
import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import PngImagePlugin

from gpgrid_jax.errors import require
from gpgrid_jax.io.formats import exif, pillow
from gpgrid_jax.io.picture import ImageFile, Metadata, Picture, check_size

Chunk = tuple[bytes, bytes]

_HEADER_END = 33
_INCHES_PER_METRE = 1 / 0.0254
_XMP = b"XML:com.adobe.xmp\0"
_LARGEST_METADATA = 2**26
# The chunks that stay true when the pixels change and a palette is expanded.
_KEPT = b"iCCP sRGB gAMA cHRM cICP mDCV cLLI pHYs sCAL oFFs pCAL eXIf tEXt zTXt iTXt".split()


def read(path: Path) -> ImageFile:
    data = path.read_bytes()
    chunks = [(kind, bytes(whole[8:-4])) for kind, whole in _chunks(data) if kind in _KEPT]
    # The decoders get the pixels alone: they take long text for an attack.
    data = b"".join([data[:_HEADER_END], *(whole for kind, whole in _chunks(data) if kind not in _KEPT)])
    with pillow.own_limit(), PngImagePlugin.PngImageFile(io.BytesIO(data)) as source:
        check_size(source.height, source.width, source.height * source.width * len(source.getbands()))
        options = {}
        if source.is_animated:
            require(data[24] <= 8, "animated PNG is read at up to 8 bits; save the frames as TIFF")
            (picture,) = pillow.decode(source).pictures
            options = picture.native
        elif source.mode == "P":
            indices = Picture(np.array(source), "YX")
            source.apply_transparency()
            mode = "RGBA" if source.has_transparency_data else "RGB"
            picture = indices.with_palette(np.array(source.getpalette(mode), np.uint8).reshape(-1, len(mode)))
        else:
            picture = Picture.interleaved(np.atleast_3d(imagecodecs.png_decode(data)))
    metadata = _metadata(chunks)
    picture = replace(
        picture, orientation=exif.orientation_of(metadata.exif), native=options | {"chunks": chunks}
    )
    return ImageFile((picture,), metadata)


def write(image: ImageFile, file: BinaryIO, suffix: str) -> None:
    (picture,) = image.pictures
    chunks = list((picture.native or {}).get("chunks") or _chunks_for(image.metadata))
    if image.metadata.history:
        chunks.append((b"tEXt", b"History\0" + image.metadata.history.encode("latin-1", "replace")))
    encoded: bytes | bytearray | memoryview
    if picture.frames > 1:
        pillow.write(ImageFile((picture,), format="PNG"), frames := io.BytesIO(), suffix)
        encoded = frames.getvalue()
    else:
        pixels = picture.as_frames()[0]
        # Level 3 takes a third of the default's time, for a file a few percent larger.
        encoded = imagecodecs.png_encode(pixels[..., 0] if picture.samples == 1 else pixels, level=3)
    header = bytearray(encoded[16 : _HEADER_END - 4])
    if picture.palette is not None:  # indices are compressed as grey is; only the colour type differs
        header[9] = 3
        chunks.append((b"PLTE", picture.palette[:, :3].tobytes()))
        chunks += [(b"tRNS", alpha.tobytes()) for alpha in picture.palette.T[3:]]
    file.write(encoded[:8])
    for kind, content in [(b"IHDR", bytes(header)), *chunks]:
        PngImagePlugin.putchunk(file, kind, content)
    file.write(memoryview(encoded)[_HEADER_END:])


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """The kind of each chunk after the header, and the whole of it."""
    position, kind = _HEADER_END, b""
    while kind != b"IEND" and position + 8 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, position)
        yield kind, memoryview(data)[position : position + length + 12]
        position += length + 12


def _metadata(chunks: list[Chunk]) -> Metadata:
    found, xmp, dpi = dict(chunks), None, None
    for kind, content in chunks:
        if kind == b"iTXt" and content.startswith(_XMP):
            text = content[len(_XMP) + 2 :].split(b"\0", 2)[-1]
            xmp = _inflated(text) if content[len(_XMP)] else text
    if len(found.get(b"pHYs", b"")) == 9:
        across, down, metric = struct.unpack(">IIB", found[b"pHYs"])
        dpi = (across * 0.0254, down * 0.0254) if metric and across and down else None
    icc = _inflated(found[b"iCCP"].partition(b"\0")[2][1:]) if b"iCCP" in found else None
    return Metadata(icc, found.get(b"eXIf"), xmp, dpi)


def _inflated(data: bytes) -> bytes | None:
    """None if it is damaged, which viewers overlook too, or beyond reason in size."""
    stream = zlib.decompressobj()
    try:
        whole = stream.decompress(data, _LARGEST_METADATA)
    except zlib.error:
        return None
    return whole if stream.eof else None


def _chunks_for(metadata: Metadata) -> Iterator[Chunk]:
    if metadata.icc:
        yield b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc)
    if metadata.exif:
        yield b"eXIf", metadata.exif
    if metadata.xmp:
        yield b"iTXt", _XMP + b"\0\0\0\0" + metadata.xmp
    if metadata.dpi:
        yield b"pHYs", struct.pack(">IIB", *(round(dots * _INCHES_PER_METRE) for dots in metadata.dpi), 1)
