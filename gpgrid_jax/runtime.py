"""Process-wide settings for the commands, and how they end. Importing the library applies none of this."""

import atexit
import gc
import os
import signal
import sys
import warnings
from collections.abc import Callable

import platformdirs

from gpgrid_jax.errors import InputError

# How XLA, Python's threads and the loader say that memory has run out.
_EXHAUSTED = ("RESOURCE_EXHAUSTED", "Out of memory", "can't start new thread", "failed to map segment")


def configure_jax() -> None:
    """Keep compiled programs between runs. Call before JAX is imported; the user's own settings win."""
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", platformdirs.user_cache_dir("gpgrid"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    # JAX would claim three quarters of a GPU, and leave no room for a second run or a sweep's workers.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    # A cache that is read-only, full or damaged only costs the time to compile again.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")


def run_command(command: Callable[[], object]) -> None:
    """Run a program's work, and end any failure that its user can mend with one line and status 1."""
    configure_jax()
    # Searching JAX's many lasting objects for cycles, also at exit, would cost a sixth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # A scheduler's or `timeout`'s signal unwinds as Ctrl-C does, so that drafts are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        command()
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if not (out_of_memory(error) or isinstance(error, InputError | OSError)):
            raise
        print(f"error: {'there is not enough memory' if out_of_memory(error) else error}", file=sys.stderr)
        sys.exit(1)


def out_of_memory(error: Exception) -> bool:
    said = isinstance(error, RuntimeError | ImportError) and any(words in str(error) for words in _EXHAUSTED)
    return said or isinstance(error, MemoryError)
