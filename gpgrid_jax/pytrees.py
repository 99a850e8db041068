"""Classes that JAX can see into, so that their numbers take gradients and new values compile nothing."""

import threading
from dataclasses import dataclass, field, fields, is_dataclass
from functools import partial
from typing import Any, Literal, Self

import jax
import numpy as np

from gpgrid_jax.errors import Checked, annotations_of

_registering = threading.Lock()  # two threads may make a class's first instances at once


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Function:
    """Holds a function, size or name in a pytree's structure: as a leaf it could not pass through `jit`."""

    function: Any = field(compare=False)
    key: Any

    @classmethod
    def of(cls, function: Any) -> "_Function":
        """Partials compare by identity, so without a key of their parts each new one would compile again."""
        parts = function if isinstance(function, partial) else partial(function)
        key: Any = parts.func, parts.args, tuple(parts.keywords.items())
        try:
            hash(key)
        except TypeError:
            key = id(function)
        return cls(function, key)


class PyTree:
    """A base class whose subclasses are pytrees.

    Floats, arrays and nested pytrees are children. Functions are static, and so are dataclass fields that are
    annotated `int`, `bool`, `str` or `Literal`, or have `metadata={"static": True}`.
    """

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        # Not in `__init_subclass__`: by now `dataclass`, and any registration of the user's own, has run.
        with _registering:
            if not jax.tree_util.is_tree_node(cls):
                _register(cls)
        return super().__new__(cls)


class Settings(PyTree, Checked):
    """A frozen dataclass of settings that checks itself when it is made, and is a pytree."""


def _map_fields(function: Any, value: Any, whole: Any) -> Any:
    """`jax.tree.map` that does not enter instances of `whole`. It runs for each tile, so numbers skip JAX."""
    if isinstance(value, float | np.ndarray):
        return function(value)
    return value if value is None else jax.tree.map(function, value, is_leaf=lambda n: isinstance(n, whole))


def _unwrapped(leaf: Any) -> Any:
    return leaf.function if type(leaf) is _Function else leaf


def _register(cls: Any) -> None:
    declared = {each.name: each for each in fields(cls)} if is_dataclass(cls) else {}
    static = {
        name
        for name, each in declared.items()
        for kind in [getattr(annotations_of(cls)[name], "__origin__", annotations_of(cls)[name])]
        if kind in (int, bool, str, Literal) or each.metadata.get("static")
    }

    is_settings = issubclass(cls, Settings)

    def as_child(leaf: Any) -> Any:
        if isinstance(leaf, np.ndarray | Settings):  # nested settings convert their own leaves
            return leaf
        # A Python float is weakly typed, so the arrays that an optimiser puts in its place would compile
        # anew.
        strengthen = type(leaf) is float and is_settings
        # In another library's module, such as Equinox's, sizes and names are leaves too.
        if type(leaf) in (int, bool, str) and is_settings:
            return _Function(leaf, (type(leaf), leaf))
        return _Function.of(leaf) if callable(leaf) else np.float64(leaf) if strengthen else leaf

    def flatten(tree: Any) -> tuple[list[Any], Any]:
        names = declared or sorted(vars(tree))
        fixed = tuple((name, getattr(tree, name)) for name in names if name in static)
        free = tuple(name for name in names if name not in static)
        return [_map_fields(as_child, getattr(tree, name), Settings) for name in free], (free, fixed)

    def flatten_with_keys(tree: Any) -> tuple[list[Any], Any]:
        children, structure = flatten(tree)
        return list(zip(map(jax.tree_util.GetAttrKey, structure[0]), children, strict=True)), structure

    def unflatten(structure: Any, children: Any) -> Any:
        # `__init__` is bypassed: its checks would fail on tracers, gradients and JAX's placeholders.
        tree, (free, fixed) = object.__new__(cls), structure
        values = [_map_fields(_unwrapped, child, PyTree | _Function) for child in children]
        vars(tree).update([*fixed, *zip(free, values, strict=True)])
        return tree

    jax.tree_util.register_pytree_with_keys(cls, flatten_with_keys, unflatten, flatten)
