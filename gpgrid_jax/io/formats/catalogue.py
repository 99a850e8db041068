"""The formats: how each is recognised, and what it holds."""

import importlib
import re
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType

from gpgrid_jax.errors import InputError, require
from gpgrid_jax.io.stores import is_store

_HEAD = 2**12  # bytes


@dataclass(frozen=True)
class Format:
    """A format, and the module beside this one that handles it.

    Attributes:
        name: As messages give it.
        codec: The module.
        magic: What its files start with.
        suffixes: What its files' names end in.
        dtypes: The types of value that it holds, or None for any.
        colours: The same for colour spaces.
        alpha: It holds alpha.
        stacks: It holds any number of planes and channels.
        several: It holds several pictures.
        palettes: It keeps a colour table as such.
        display: It is for looking at, and never for measuring.
        science: It needs the extra of that name.
        read_only: Its results are written as OME-TIFF.
    """

    name: str
    codec: str
    magic: bytes
    suffixes: tuple[str, ...]
    dtypes: tuple[str, ...] | None = ("bool", "uint8")
    colours: tuple[str, ...] | None = ("grey", "RGB")
    alpha: bool = True
    stacks: bool = False
    several: bool = False
    palettes: bool = False
    display: bool = False
    science: bool = False
    read_only: bool = False

    def module(self) -> ModuleType:
        try:
            return importlib.import_module(f"gpgrid_jax.io.formats.{self.codec}")
        except ModuleNotFoundError as error:
            if not self.science:
                raise
            raise InputError(f"{self.name} needs {error.name}: pip install 'gpgrid-jax[science]'") from error


_DEEP, _INKS = ("bool", "uint8", "uint16"), ("grey", "RGB", "CMYK")
_TIFF = (".tif", ".tiff", ".ome.tif", ".ome.tiff", ".svs")
_NUMBERS = ("uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float32", "float64")
_science = partial(Format, dtypes=_NUMBERS, colours=("grey",), alpha=False, stacks=True, science=True)
ZARR = _science(
    "OME-Zarr", "ome_zarr", rb"(?!)", (".zarr", ".ome.zarr"), dtypes=None, colours=("grey", "RGB")
)
_MRC = _science(
    "MRC",
    "mrc",
    rb".{208}MAP[ \0]",
    (".mrc", ".mrcs", ".map", ".rec", ".st", ".ccp4", ".mrc.gz", ".map.gz"),
    dtypes=("uint8", "int8", "uint16", "int16", "float16", "float32"),
)
_WRAPPED = (  # these may be in gzip
    _science("NIfTI", "nifti", rb".{344}n\+1\0|....n\+2\0", (".nii", ".nii.gz")),
    _science("FITS", "fits", rb"SIMPLE  =", (".fits", ".fit", ".fts", ".fits.gz", ".fits.fz")),
    _MRC,
)
FORMATS = (
    Format("PNG", "png", rb"\x89PNG", (".png",), _DEEP, palettes=True),
    Format("JPEG", "pillow", rb"\xff\xd8\xff", (".jpg", ".jpeg"), colours=_INKS, alpha=False, display=True),
    Format(
        "TIFF", "tiff", rb"II[*+]\0|MM\0[*+]", _TIFF, None, None, stacks=True, several=True, palettes=True
    ),
    Format("WEBP", "pillow", rb"RIFF....WEBP", (".webp",), display=True),
    Format("BMP", "pillow", rb"BM....\0\0", (".bmp",)),
    Format("GIF", "pillow", rb"GIF8", (".gif",), alpha=False, display=True),
    Format("PNM", "pnm", rb"P[1-7]\s", (".pnm", ".pbm", ".pgm", ".ppm", ".pam"), _DEEP, _INKS),
    Format("PFM", "pnm", rb"P[Ff]\s", (".pfm",), ("float16", "float32"), alpha=False),
    Format("NPY", "npy", rb"\x93NUMPY", (".npy",), None, None, stacks=True),
    _science("ND2", "nikon", rb"\xda\xce\xbe\n", (".nd2",), read_only=True),
    _science("LIF", "leica", rb"p\0\0\0....\*", (".lif",), read_only=True),
    _science("CZI", "zeiss", rb"ZISRAWFILE", (".czi",), read_only=True),
    *_WRAPPED,
    ZARR,
)
SUFFIXES = {suffix: kind for kind in FORMATS for suffix in kind.suffixes}

# Formats that are not read, by their first bytes or their names. Raw files pass for TIFFs of their previews.
_RAW = "a camera's raw format"
_OTHERS = {
    _RAW: (rb"II\*\0....CR|....ftypcrx |FUJIFILMCCD", ".cr2 .cr3 .nef .arw .dng .orf .rw2 .raf .pef"),
    "DICOM": (rb".{128}DICM", ".dcm"),
    "HDF5": (rb"\x89HDF", ".h5 .hdf5 .ims .emd"),
    "NetCDF": (rb"CDF[\x01\x02\x05]", ".nc"),
    "MATLAB": (rb"MATLAB ", ".mat"),
    "AVIF": (rb"....ftypavi[fs]", ".avif"),
    "HEIF": (rb"....ftyp(hei|hev|m[is]f1)", ".heic .heif"),
    "a video format": (rb"....ftyp|RIFF....AVI |\x1aE\xdf\xa3", ".mp4 .mov .avi .mkv"),
    "JPEG 2000": (rb"\0\0\0\x0cjP  |\xffO\xffQ", ".jp2 .j2k"),
    "JPEG XL": (rb"\0\0\0\x0cJXL |\xff\n", ".jxl"),
    "Photoshop's format": (rb"8BPS", ".psd"),
    "OpenEXR": (rb"v/1\x01", ".exr"),
    "PDF": (rb"%PDF", ".pdf"),
    "NRRD": (rb"NRRD", ".nrrd .nhdr"),
    "MetaImage": (rb"ObjectType = Image", ".mha .mhd"),
    "FreeSurfer's MGH": (None, ".mgh .mgz"),
    "a pair of header and data (Analyze, NIfTI or ENVI)": (rb".{344}ni1\0|ENVI\s", ".hdr .img"),
    "Gatan's DigitalMicrograph": (None, ".dm3 .dm4"),
    "one of Olympus's formats": (rb"OLYMPUSRAWFORMAT", ".oib .oif .oir .vsi"),
    "a ZIP archive": (rb"PK\x03\x04", ".zip .npz"),
}


def suffix_of(path: Path) -> str:
    """The end of a name that tells its format, such as `.ome.tif`, in lower case."""
    name = path.name.lower()
    return max((suffix for suffix in SUFFIXES if name.endswith(suffix)), key=len, default=path.suffix.lower())


def recognise(path: Path) -> Format:
    """The format of a file, going by its content."""
    if is_store(path):
        return ZARR
    require(not path.exists() or path.is_file(), "is not a file")
    with path.open("rb") as file:
        start = file.read(_HEAD)
    candidates: tuple[Format, ...] = FORMATS
    if start.startswith(b"\x1f\x8b"):
        with suppress(zlib.error):
            start, candidates = zlib.decompressobj(wbits=31).decompress(start, _HEAD), _WRAPPED
    kind = next((kind for kind in candidates if re.match(kind.magic, start, re.DOTALL)), None)
    kind = kind or (
        _MRC if suffix_of(path) in _MRC.suffixes and len(start) > 1024 else None
    )  # old ones lack the mark
    by_content = [name for name, (magic, _) in _OTHERS.items() if magic and re.match(magic, start, re.DOTALL)]
    by_name = [name for name, (_, suffixes) in _OTHERS.items() if suffix_of(path) in suffixes.split()]
    if kind and not (kind.name == "TIFF" and _RAW in by_content + by_name):
        return kind
    for name in by_content + by_name:
        raise InputError(f"is in {name}, which is not read; convert it to TIFF")
    raise InputError(f"is not an image in a known format ({', '.join(kind.name for kind in FORMATS)})")
