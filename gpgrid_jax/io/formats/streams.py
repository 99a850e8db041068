"""Files that may be wrapped in gzip, and whose headers may declare more than they hold."""

import gzip
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

from gpgrid_jax.errors import require

_BEST_RATIO = 1032  # of Deflate


def uncompressed(path: Path) -> Any:
    """The open file, going by its content.

    Python reserves all the memory that a read asks for, so reads are cut to what the file can hold.
    """
    file: Any = gzip.open(path) if _is_gzip(path) else path.open("rb")  # noqa: SIM115
    read, most = file.read, _capacity(path)
    file.read = lambda size=-1: read(size and min(size, most))
    return file


def check_held(path: Path, declared: int) -> None:
    """Readers call this with the bytes that a header declares, before a library reserves them."""
    require(declared <= _capacity(path), f"is cut short: its header declares {declared:,} bytes")


def compressed(file: BinaryIO, suffix: str) -> AbstractContextManager[Any]:
    """What to write to, going by the name that the file will get."""
    return gzip.GzipFile("", "wb", 1, file, mtime=0) if suffix.endswith(".gz") else nullcontext(file)


def _is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _capacity(path: Path) -> int:
    return path.stat().st_size * (_BEST_RATIO if _is_gzip(path) else 1)
