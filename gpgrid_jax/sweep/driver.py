"""Plan a grid, launch what is left of it, and gather the results; or gather another sweeper's trials."""

import itertools
import json
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf

from gpgrid_jax.errors import require
from gpgrid_jax.io.atomic import atomic_write
from gpgrid_jax.sweep.job import TRIALS, Job, require_success
from gpgrid_jax.sweep.parts import PARTS
from gpgrid_jax.sweep.results import save_results
from gpgrid_jax.sweep.tables import NOT_TAKEN
from gpgrid_jax.sweep.task import Row

_SETS_A_NUMBER = re.compile(r"(?!hydra)([\w.]+)=(-?(?:0|[1-9]\d*)(?:\.\d+)?)").fullmatch


def drive(sweeper: Any, arguments: list[str]) -> None:
    folder = Path(sweeper.config.hydra.sweep.dir)
    overrides = OverridesParser.create(sweeper.hydra_context.config_loader).parse_overrides(arguments)
    swept = [override.get_key_element().lstrip("+") for override in overrides if override.is_sweep_override()]
    swept = list(dict.fromkeys(swept))
    require(
        not {"metric", "fresh"} & set(swept),
        "metric and fresh take one value; list your own in metrics=[...]",
    )
    jobs = _plan(sweeper, _grid(overrides))
    for job in jobs if sweeper.config.fresh else ():
        job.forget()
    left = {job.folder: job for job in reversed(jobs) if not job.finished()}
    with atomic_write(folder / "overrides.yaml", overwrite=True) as draft:
        OmegaConf.save(OmegaConf.create(arguments), draft)
    print(f"{len(jobs)} jobs, {len(left)} to run, in {folder}", file=sys.stderr)
    launches = [
        [*job.overrides, f"hydra.sweep.subdir=jobs/{job.folder.name}"]
        for job in jobs
        if left.get(job.folder) is job
    ]
    try:
        for launched in sweeper.launcher.launch(launches, initial_job_idx=0) if launches else ():
            launched.return_value  # noqa: B018 - raises what the job could not record
    except KeyboardInterrupt:
        print("interrupted; the same command does what is left", file=sys.stderr)
        raise
    finally:
        rows = _table([(_keys(job.overrides, job.parts), job.rows()) for job in jobs], swept)
        save_results(rows, swept, jobs[0].task.case_column, jobs[0].metric, folder)
    require_success(rows, folder)


def gather_trials(folder: Path) -> None:
    """Write the results of the jobs that another sweeper chose, if there are any."""
    paths = sorted((folder / TRIALS).glob("*.json"), key=lambda path: int(path.stem))
    if not (trials := [json.loads(path.read_bytes()) for path in paths]):
        return
    jobs = [(_keys(trial["overrides"], trial["parts"]), trial["rows"]) for trial in trials]
    swept = [key for key in jobs[0][0] if len({keys.get(key) for keys, _ in jobs}) > 1]
    save_results(_table(jobs, swept), swept, trials[0]["case"], trials[0]["metric"], folder)


def _keys(overrides: list[str], parts: dict[str, bool]) -> dict[str, str]:
    chosen = (override.lstrip("+").partition("=")[::2] for override in overrides)
    return {
        key: value.strip("'\"") if parts.get(key, parts.get(key.split(".")[0], True)) else NOT_TAKEN
        for key, value in chosen
    }


def _table(jobs: list[tuple[dict[str, str], list[Row]]], swept: list[str]) -> list[Row]:
    """Each job's rows after its keys. Jobs that differ only in parts they do not take are listed once."""
    distinct = {tuple((key, keys.get(key, NOT_TAKEN)) for key in swept): rows for keys, rows in jobs}
    return [dict(keys) | row for keys, rows in distinct.items() for row in rows]


def _grid(overrides: list[Override]) -> list[list[str]]:
    """Every combination of the listed values. Of a key that is given twice, the last counts."""
    choices = {}
    for override in overrides:
        key, swept = override.get_key_element(), override.is_sweep_override()
        require(not swept or override.is_discrete_sweep(), f"{key}: a grid needs a list or a range of values")
        values = override.sweep_string_iterator() if swept else [override.get_value_element_as_str()]
        choices[key] = [f"{key}={value}" for value in values]
    return [list(job) for job in itertools.product(*choices.values())]


def _plan(sweeper: Any, grid: list[list[str]]) -> list[Job]:
    """Build every job, so that a mistake in the last is found before the first runs."""
    configs = _composed(partial(sweeper.hydra_context.config_loader.load_sweep_config, sweeper.config), grid)
    jobs = [Job.of(config, sweeper.config.hydra, job) for config, job in zip(configs, grid, strict=True)]
    for group in [group for group in PARTS if any(group in job.parts for job in jobs)]:
        example = "group" if group == "pilot" else "patch"
        require(
            any(job.parts.get(group) for job in jobs),
            f"no method in this sweep takes {group}; choose one that does, such as method={example}",
        )
    return jobs


def _composed(load: Callable[[list[str]], DictConfig], grid: list[list[str]]) -> Iterator[DictConfig]:
    """Each job's config, valid until the next is asked for.

    Hydra takes a fifth of a second for one, so jobs that differ only in numbers share it.
    """
    known: dict[tuple[str, ...], DictConfig] = {}
    for overrides in grid:
        found = list(map(_SETS_A_NUMBER, overrides))
        numbers = {match[1]: json.loads(match[2]) for match in found if match}
        kind = tuple(match[1] if match else text for match, text in zip(found, overrides, strict=True))
        if kind in known:
            config = known[kind]
            for key, number in numbers.items():
                OmegaConf.update(config, key, number)
        else:
            config = load(overrides)
            # A number may also name a group's option, and a dictionary may replace it.
            held = all(OmegaConf.select(config, key) == number for key, number in numbers.items())
            if held and "{" not in "".join(overrides):
                known[kind] = config
        yield config
