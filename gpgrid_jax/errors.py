"""The error that users can act on, and the checks of settings that raise it."""

from collections.abc import Mapping
from dataclasses import fields
from numbers import Integral
from typing import Any, Literal, TypeVar, get_args, get_origin

Settings = TypeVar("Settings")


class InputError(ValueError):
    """Data, a file or a setting cannot be used. The message is one line; the commands print it as it is."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def settings_for(method: Any, presets: Mapping[str, Settings], kind: Any) -> Settings:
    """The preset of this name, or `method` itself if it is already settings of this kind."""
    if isinstance(method, kind) and not isinstance(method, type):
        return method
    known = isinstance(method, str) and method in presets
    require(known, f"method must be one of {', '.join(presets)}, not {method!r}")
    return presets[method]


def check_whole(settings: object, **ranges: tuple[int, int]) -> None:
    """Each named setting must be a whole number within its range, ends included."""
    for name, (least, most) in ranges.items():
        value = getattr(settings, name)
        fits = isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most
        require(fits, f"{name} must be a whole number from {least} to {most}, not {value!r}")


def check_choices(settings: Any) -> None:
    """Each `Literal` field of a dataclass must hold one of its values."""
    for field in fields(settings):
        if get_origin(field.type) is Literal:
            value, choices = getattr(settings, field.name), get_args(field.type)
            require(value in choices, f"{field.name} must be one of {', '.join(choices)}, not {value!r}")
