"""Between configs and the library's own dataclasses, which hold the types, the defaults and the checks."""

import dataclasses
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf

from gpgrid_jax.errors import InputError, checked, require
from gpgrid_jax.images.group.network import Network
from gpgrid_jax.sweep.parts import PARTS, bind_numbers, put_in, sets_radius

Config = dict[str, Any]


def to_config(value: Any) -> Any:
    """A preset as a config with every setting spelled out, so that each can be overridden."""
    if isinstance(value, Network):
        return {"_target_": "gpgrid_jax.load_network", "path": "learned"}
    if dataclasses.is_dataclass(value):
        return {"_target_": _name(type(value))} | {
            name: to_config(item) for name, item in vars(value).items()
        }
    if isinstance(value, tuple | list):
        return [to_config(item) for item in value]
    return {"_target_": _name(value), "_partial_": True} if callable(value) else value


def resolve(composed: DictConfig) -> tuple[Config, dict[str, bool], str | None]:
    """The task's plain config with the chosen parts in, whether its method takes each, and the metric."""
    _see_current_folder()
    own = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
    config: Any = OmegaConf.to_container(own, resolve=True, throw_on_missing=True)
    checked("fresh", config.pop("fresh"), bool)
    metric = checked("metric", config.pop("metric"), str | None)
    chosen = {group: part for group in PARTS if (part := config.pop(group, None)) is not None}
    own_radius = sets_radius(chosen.get("pseudo_inputs"))
    parts = {group: put_in(config.get("method"), group, part) for group, part in chosen.items()}
    if own_radius and parts["pseudo_inputs"]:
        parts["method.radius"] = False
    if "metrics" in config:
        names = config["metrics"] if isinstance(config["metrics"], list) else [config["metrics"]]
        names += [metric] if metric and "." in metric and metric not in names else []
        named = all(isinstance(name, str) and "." in name for name in names)
        require(named, f"metrics must be a list of functions, as in [my_module.mae], not {names}")
        config["metrics"] = {name.split(".")[-1]: {"_target_": name, "_partial_": True} for name in names}
        require(len(config["metrics"]) == len(names), f"metrics must have different names, not {names}")
    return config, parts, metric and metric.split(".")[-1]


def _see_current_folder() -> None:
    """Modules in the current folder count, as for a script."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def build(config: Config) -> Any:
    """The object that a config describes."""
    try:
        built = instantiate(config, _convert_="all")
    except InstantiationException as error:
        key, cause = re.search(r"full_key: (\S+)", str(error)), error.__cause__ or error
        where = "" if not key else key[1] + ("." if isinstance(cause, InputError) else ": ")
        what = f"cannot be imported: {cause.__cause__ or cause}" if isinstance(cause, ImportError) else cause
        raise InputError(f"{where}{what}".partition("\n")[0]) from error
    return (
        dataclasses.replace(built, method=bind_numbers(built.method)) if hasattr(built, "method") else built
    )


def targets(config: Any) -> Iterator[str]:
    """The name of every class and function in a config."""
    if isinstance(config, dict):
        yield from [config["_target_"]] if "_target_" in config else []
        config = list(config.values())
    if isinstance(config, list):
        for item in config:
            yield from targets(item)


def _name(target: Any) -> str:
    return f"{target.__module__}.{target.__qualname__}"
