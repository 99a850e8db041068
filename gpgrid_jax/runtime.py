"""Process-wide settings for the commands, and how they end. Importing the library applies none of this."""

import atexit
import gc
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

import platformdirs

from gpgrid_jax.errors import InputError

_CACHE_BYTES = 2**28
# How XLA, Python's threads and the loader say that memory has run out.
_EXHAUSTED = ("RESOURCE_EXHAUSTED", "Out of memory", "can't start new thread", "failed to map segment")


def configure_jax() -> None:
    """Keep compiled programs between runs. Call before JAX is imported; the user's own settings win."""
    own = platformdirs.user_cache_path("gpgrid")
    cache = Path(os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(own)))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    # JAX would claim three quarters of a GPU, and leave no room for a second run or a sweep's workers.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    with suppress(OSError):  # JAX's own limit fails for good once an entry lacks its time stamp
        entries = sorted(
            [*own.glob("*-cache"), *own.glob("*-program")], key=lambda entry: -entry.stat().st_atime
        )
        for entry, total in zip(entries, accumulate(entry.stat().st_size for entry in entries), strict=True):
            if total > _CACHE_BYTES:
                entry.unlink()
    show = warnings.showwarning

    def repair(message: Any, *details: Any) -> None:
        """A cache that is read-only or full only costs time. A damaged entry goes, and JAX writes it anew."""
        trouble = re.match(
            r"Error (reading|writing) persistent compilation cache entry for '(\w*)", str(message)
        )
        if not trouble:
            show(message, *details)
        elif trouble[1] == "reading":
            with suppress(OSError):
                for entry in cache.glob(f"{trouble[2]}*-cache"):
                    entry.unlink()

    warnings.showwarning = repair  # type: ignore[assignment]


def run_command(command: Callable[[], object]) -> None:
    """Run a program's work, and end any failure that its user can mend with one line and status 1."""
    configure_jax()
    # Full collections walk all that the libraries import, again and again, and at the exit once more.
    gc.set_threshold(*gc.get_threshold()[:2], 200)
    atexit.register(gc.freeze)
    if "://" not in (folder := os.environ["JAX_COMPILATION_CACHE_DIR"]):
        os.environ.setdefault("GPGRID_PROGRAMS_DIR", folder)
    # A signal from a scheduler or a closed terminal unwinds as Ctrl-C does, so that drafts are removed.
    for name in ("SIGTERM", "SIGHUP"):
        if (
            hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN
        ):  # as nohup has it
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        command()
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if not (out_of_memory(error) or isinstance(error, InputError | OSError)):
            raise
        print(f"error: {'there is not enough memory' if out_of_memory(error) else error}", file=sys.stderr)
        sys.exit(1)


def say(line: str) -> None:
    """Print a line about the work, which goes on if its reader, such as `head`, has left."""
    try:
        print(
            line.encode(sys.stdout.encoding or "utf-8", "replace").decode(sys.stdout.encoding or "utf-8"),
            flush=True,
        )
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def out_of_memory(error: Exception) -> bool:
    said = isinstance(error, RuntimeError | ImportError) and any(words in str(error) for words in _EXHAUSTED)
    return said or isinstance(error, MemoryError)
