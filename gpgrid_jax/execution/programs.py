"""Traced programs kept between runs, beside JAX's cache of compiled ones, which saves no tracing."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import is_dataclass
from functools import cache, wraps
from pathlib import Path
from typing import Any

import jax
import jaxlib
import numpy as np

_STARTED = time.time() - 10  # imports take a while


def stored(function: Callable[..., Any], folder: Path) -> Callable[..., Any]:
    """The function, to be traced only if `folder` lacks its program for these settings and shapes.

    It takes no gradient and no `vmap`. A call that involves code from outside this package is always traced.
    A damaged or unwritable entry only costs time.
    """

    @wraps(function)
    def traced(*arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(arguments)
        if not (_is_ours(function) and _is_plain(structure)):
            return function(*arguments)
        call = repr((function.__module__, function.__qualname__, structure, list(map(jax.typeof, leaves))))
        path = folder / f"{function.__name__}-{_digest((call + _software()).encode()).hex()}-program"
        with suppress(OSError):
            data = path.read_bytes()
            if data[:32] == _digest(data[32:]):
                return jax.export.deserialize(bytearray(data[32:])).call(*leaves)
        program = jax.export.export(jax.jit(lambda *flat: function(*jax.tree.unflatten(structure, flat))))(
            *leaves
        )
        with suppress(OSError, ValueError):  # JAX writes no results but tuples, lists and dictionaries
            data = bytes(program.serialize())
            # Code that was edited during this run may not be the code that ran.
            if not any(_STARTED < file.stat().st_mtime < time.time() for file in _files()):
                folder.mkdir(parents=True, exist_ok=True)
                path.write_bytes(_digest(data) + data)
        return program.call(*leaves)

    return traced


def _is_ours(definition: Any) -> bool:
    return definition.__module__.startswith("gpgrid_jax.") and "<" not in definition.__qualname__


def _is_plain(part: Any) -> bool:
    """Whether its `repr` says all there is to it, given this package's source. A function's does not."""
    if isinstance(part, jax.tree_util.PyTreeDef):
        return _is_plain((part.node_data(), part.children()))
    if isinstance(part, type):
        return part in (tuple, list, dict, type(None), bool, int, str) or _is_ours(part)
    if type(part) in (tuple, list):
        return all(map(_is_plain, part))
    if is_dataclass(part):
        return _is_ours(type(part)) and not callable(part) and _is_plain(list(vars(part).values()))
    return part is None or type(part) in (bool, int, float, str)


@cache
def _files() -> list[Path]:
    paths = sorted(Path(__file__).parents[1].rglob("*"))
    return [path for path in paths if path.is_file() and path.suffix != ".pyc"]


@cache
def _software() -> str:
    """All else that tracing depends on: the package's own files, the libraries, and JAX's options."""
    own = _digest(b"".join(path.read_bytes() for path in _files()))
    versions = jax.__version__, jaxlib.__version__, np.__version__
    return repr((own, versions, jax.default_backend(), sorted(jax.config.values.items())))


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()
