"""The error that users can act on, and the checks of settings that raise it."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

_KINDS: dict[Any, tuple[Any, str]] = {
    bool: (bool, "true or false"),
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    str: (str, "text"),
    Path: (str | Path, "a path"),
    NoneType: (NoneType, "null"),
}


class InputError(ValueError):
    """Data, a file or a setting cannot be used. The message is one line; the commands print it as it is."""


def require(condition: object, message: str) -> None:
    """Raise an `InputError` with this message unless the condition holds."""
    if not condition:
        raise InputError(message)


@contextmanager
def concerning(subject: object) -> Iterator[None]:
    """Put this, usually a file's name, before the message of any `InputError` in the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error


@contextmanager
def reading_arrays(path: object, writer: str) -> Iterator[None]:
    """Name this .npz file, which `writer` should have made, in whatever goes wrong as it is read."""
    from zipfile import BadZipFile

    with concerning(path):
        try:
            yield
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror or error}") from error
        except (ValueError, LookupError, TypeError, EOFError, BadZipFile) as error:
            raise InputError(f"is damaged, or was not written by {writer}") from error


def settings_for[Preset](method: Any, presets: Mapping[str, Preset], kind: Any) -> Preset:
    """The preset of this name, or `method` itself if it is already settings of this kind."""
    if isinstance(method, kind) and not isinstance(method, type):
        return method
    known = isinstance(method, str) and method in presets
    require(known, f"method must be one of {', '.join(presets)}, not {method!r}")
    return presets[method]


class Range(NamedTuple):
    """The values that a number may take, as in `Annotated[int, Range(1, 7)]`."""

    least: float = -math.inf
    most: float = math.inf
    exclusive: bool = False

    def holds(self, value: float) -> bool:
        inside = self.least < value < self.most if self.exclusive else self.least <= value <= self.most
        return inside and math.isfinite(value)

    def __str__(self) -> str:
        if self.most < math.inf:
            return ("between {} and {}" if self.exclusive else "from {} to {}").format(self.least, self.most)
        if self.least == 0:
            return "positive" if self.exclusive else "zero or more"
        return f"at least {self.least}" if self.least > -math.inf else "finite"


Positive = Annotated[float, Range(0, exclusive=True)]
NonNegative = Annotated[float, Range(0)]
Count = Annotated[int, Range(1)]


class Checked:
    """A base for frozen dataclasses that holds each field to its annotation: type, choices and `Range`.

    Lists become tuples, text becomes a path where one is wanted, and whole numbers floats. An array may
    stand for a float, unchecked, because it may be traced.
    """

    def __post_init__(self) -> None:
        for name, rule in _rules(self.__class__).items():  # type: ignore[arg-type]
            object.__setattr__(self, name, _held(name, getattr(self, name), *rule))


def annotations_of(kind: Any) -> dict[str, Any]:
    """The annotation of each field of a dataclass."""
    written_as_text = any(isinstance(field.type, str) for field in fields(kind))
    hints = get_type_hints(kind, include_extras=True) if written_as_text else {}
    return {field.name: hints.get(field.name, field.type) for field in fields(kind)}


def checked(name: str, value: Any, annotation: Any) -> Any:
    """The value as `Checked` keeps it. One that does not suit its annotation raises an `InputError`."""
    return _held(name, value, *_parsed(annotation))


@cache
def _rules(kind: Any) -> dict[str, Any]:
    return {name: _parsed(annotation) for name, annotation in annotations_of(kind).items()}


def _held(name: str, value: Any, kinds: tuple[Any, ...], limits: Range, choices: tuple[str, ...]) -> Any:
    if choices and value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    if not kinds:
        return tuple(value) if isinstance(value, list) else value
    if type(value).__module__ == "numpy" and not hasattr(value, "__len__"):  # a scalar
        value = value.item()
    elif float in kinds and hasattr(value, "shape"):
        return value
    suited = [
        k for k in kinds if isinstance(value, _KINDS[k][0]) and (k is bool or not isinstance(value, bool))
    ]
    if not suited:
        raise InputError(f"{name} must be {' or '.join(_KINDS[each][1] for each in kinds)}, not {value!r}")
    if suited[0] in (int, float) and not limits.holds(value):
        raise InputError(f"{name} must be {limits}, not {value!r}")
    return None if value is None else Path(value).expanduser() if suited[0] is Path else suited[0](value)


def _parsed(annotation: Any) -> tuple[tuple[Any, ...], Range, tuple[str, ...]]:
    """The types to check for, if all are known; a number's range; and the choices of a `Literal`."""
    kind, limits = get_args(annotation)[:2] if get_origin(annotation) is Annotated else (annotation, Range())
    kinds = get_args(kind) if get_origin(kind) in (UnionType, Union, Literal) else (kind,)
    known = all(isinstance(each, type) and each in _KINDS for each in kinds)
    return kinds if known else (), limits, kinds if get_origin(kind) is Literal else ()
