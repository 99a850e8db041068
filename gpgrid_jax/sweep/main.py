"""Entry point of `gpgrid-sweep`."""

import argparse
import importlib
import os
import re
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException, OverrideParseException
from hydra.experimental.callback import Callback
from hydra.utils import get_object
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from gpgrid_jax.errors import InputError, require
from gpgrid_jax.runtime import run_command

if TYPE_CHECKING:
    import pandas as pd

_PACKAGE = Path(__file__).resolve().parents[1]
# Inside the package in a wheel, beside it in a checkout.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
_MORE_IS_BETTER = (
    "psnr",
    "ssim",
    "coverage",
    "log_score",
    "gain",
    "one_sided_gain",
    "correlation",
    "accuracy",
    "auroc",
)


def main() -> None:
    run_command(lambda: _run_hydra(sys.argv[1:]))


def run_sweep(*arguments: str, folder: str | Path | None = None) -> "pd.DataFrame":
    """Run `gpgrid-sweep` in this process. It prints the mean scores.

    Args:
        arguments: Those of the command.
        folder: Where to write; by default a folder under `multirun`.

    Returns:
        The table of results.

    Example:
        >>> from gpgrid_jax.sweep import load_results, run_sweep
        >>> table = run_sweep("method=mean,median", "data.crop=16", "data.limit=1")
        method ...
        >>> table.method.tolist()
        ['mean', 'median']
    """
    from gpgrid_jax.sweep.results import load_results

    return load_results(_run_hydra(arguments, folder))


def _run_hydra(arguments: Sequence[str], folder: str | Path | None = None) -> Path:
    """Returns the sweep's folder."""
    from gpgrid_jax.sweep.driver import gather_trials
    from gpgrid_jax.sweep.identity import digest, reload_edited_modules
    from gpgrid_jax.sweep.job import work

    task = _value_of("task", arguments) or "denoise"
    _register_presets(task)
    # The same command gets the same folder, whatever launches it, and so resumes.
    grid = [
        argument
        for argument in arguments
        if "=" in argument and not re.match(r"\+*(hydra|fresh=|metric=\w*$)", argument)
    ]
    Start.folder = Path(folder or f"multirun/{task}-{digest(sorted(grid))}")
    ConfigStore.instance().store("sweep_folder", {"dir": str(Start.folder)}, package="hydra.sweep")
    Start.started = False
    reload_edited_modules()
    application = hydra.main(str(CONF), "config", version_base="1.3")(work)
    with ExitStack() as undo:
        undo.callback(setattr, sys, "argv", sys.argv)
        sys.argv = ["gpgrid-sweep", *arguments]
        if (
            "HYDRA_FULL_ERROR" not in os.environ
        ):  # or Hydra prints errors itself, some with a traceback, and exits
            undo.callback(os.environ.pop, "HYDRA_FULL_ERROR")
            os.environ["HYDRA_FULL_ERROR"] = "1"
        # Python's check of help texts fails on Hydra 1.3's (Hydra issue 3121).
        undo.callback(delattr, argparse.ArgumentParser, "_check_help")
        argparse.ArgumentParser._check_help = lambda *_: None  # type: ignore[attr-defined]
        try:
            application()
        except (HydraException, OmegaConfBaseException) as error:
            raise InputError(_in_one_line(error)) from error
        finally:
            if Start.started:
                gather_trials(Start.folder)
    return Start.folder


class Start(Callback):
    """Hydra calls this once it has composed the config, which alone knows the sweep's folder and sweeper."""

    folder, started = Path(), False

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        from gpgrid_jax.sweep.job import TRIALS

        Start.folder, Start.started = Path(config.hydra.sweep.dir), True
        for earlier in (Start.folder / TRIALS).glob("*.json"):
            earlier.unlink()
        # Optuna minimises unless it is told otherwise, and would find the worst PSNR.
        told = any("hydra.sweeper.direction=" in override for override in config.hydra.overrides.hydra)
        if "direction" in config.hydra.sweeper and not told:
            metric = config.metric or get_object(config._target_).metric
            if metric in _MORE_IS_BETTER:
                config.hydra.sweeper.direction = "maximize"


def _in_one_line(error: Exception) -> str:
    if isinstance(error, OverrideParseException):
        return f"{error.override}: cannot be parsed; quote a value with punctuation: \"data.path='a, b'\""
    if plugin := re.search(r"hydra/(sweeper|launcher)/(optuna|joblib|submitit)(_local|_slurm)?'", str(error)):
        return f"the {plugin[2]} {plugin[1]} is not installed: pip install 'gpgrid-jax[{plugin[2]}]'"
    cause = re.split(r"Config search path|full_key:", str(error))[0]
    return " ".join(cause.replace("\n\n", ". ").split())


def _register_presets(task: str) -> None:
    """Fill the `method` group. Tasks use the same names for different methods, so a sweep has one task."""
    tasks = sorted(path.stem for path in (CONF / "task").glob("*.yaml"))
    require(task in tasks, f"task must be one of {', '.join(tasks)}, not {task!r}")
    from gpgrid_jax.sweep.settings import to_config

    store = ConfigStore.instance()
    store.repo.pop("method", None)
    module = importlib.import_module(f"gpgrid_jax.sweep.tasks.{task}")
    for name, preset in getattr(module, "PRESETS", {}).items():
        store.store(name, to_config(preset), group="method")
        if task in ("denoise", "volume"):
            store.store(name, to_config(preset), group="pilot")


def _value_of(key: str, arguments: Sequence[str]) -> str | None:
    values = [argument.partition("=")[2] for argument in arguments if argument.startswith(f"{key}=")]
    return values[-1].strip("'\"") if values else None
