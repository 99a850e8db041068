"""Plan a sweep, launch what is left of it, and gather the results."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.basic_launcher import BasicLauncher
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.utils import JobReturn, run_job
from omegaconf import DictConfig, OmegaConf, open_dict

from gpgrid_jax.errors import InputError, require
from gpgrid_jax.io.atomic import atomic_write
from gpgrid_jax.sweep.identity import fingerprint, forget_edited_modules
from gpgrid_jax.sweep.job import RECORD, recorded_rows, work
from gpgrid_jax.sweep.results import save_results
from gpgrid_jax.sweep.settings import build, forget_built, resolve
from gpgrid_jax.sweep.task import Row, Task


@dataclass(frozen=True)
class Job:
    """Jobs with the same settings, such as a baseline under two designs, share a folder and run once."""

    overrides: list[str]
    composed: DictConfig
    task: Task
    cases: list[str]
    folder: Path

    def rows(self, swept: list[str]) -> list[Row]:
        chosen = dict(override.partition("=")[::2] for override in self.overrides)
        keys: Row = {key.lstrip("+"): chosen[key].strip("'\"") for key in swept}
        found = recorded_rows(self.folder)
        return [
            keys
            | {self.task.case_column: case}
            | found.get(case, {"error": "not run"})
            | {"job": self.folder.name}
            for case in self.cases
        ]

    def finished(self) -> bool:
        return not any("error" in row for row in self.rows([]))


def drive(sweeper: Any, arguments: list[str]) -> None:
    folder = Path(sweeper.config.hydra.sweep.dir)
    overrides = OverridesParser.create(sweeper.hydra_context.config_loader).parse_overrides(arguments)
    swept = [override.get_key_element() for override in overrides if override.is_sweep_override()]
    jobs = _plan(sweeper, sweeper.split_arguments(overrides, None)[0], folder)
    left = {job.folder: job for job in reversed(jobs) if not job.finished()}
    with atomic_write(folder / "overrides.yaml", overwrite=True) as draft:
        OmegaConf.save(OmegaConf.create(arguments), draft)
    print(f"{len(jobs)} jobs, {len(left)} to run, in {folder}", file=sys.stderr)
    try:
        for launched in _launch(sweeper, [job for job in jobs if left.get(job.folder) is job]):
            launched.return_value  # noqa: B018 - raises what the job could not record
    except KeyboardInterrupt:
        print("interrupted; the same command does what is left", file=sys.stderr)
        raise
    finally:
        rows = [row for job in jobs for row in job.rows(swept)]
        save_results(rows, [key.lstrip("+") for key in swept], jobs[0].task, folder)
    if failed := [row for row in rows if "error" in row]:
        record = folder / "jobs" / str(failed[0]["job"]) / RECORD
        raise InputError(
            f"{len(failed)} of {len(rows)} cases failed, the first with: {failed[0]['error']} ({record})"
        )


def _launch(sweeper: Any, jobs: list[Job]) -> Iterator[JobReturn]:
    subdirs = [f"jobs/{job.folder.name}" for job in jobs]
    if type(sweeper.launcher) is BasicLauncher:
        # The launcher would compose each config again, which is most of a small job's overhead.
        for number, (job, subdir) in enumerate(zip(jobs, subdirs, strict=True)):
            with open_dict(job.composed):
                job.composed.hydra.sweep.subdir = subdir
                job.composed.hydra.job.num = job.composed.hydra.job.id = number
            yield run_job(
                work,
                job.composed,
                "hydra.sweep.dir",
                "hydra.sweep.subdir",
                sweeper.hydra_context,
            )
    elif jobs:
        launches = [
            [*job.overrides, f"hydra.sweep.subdir={subdir}"]
            for job, subdir in zip(jobs, subdirs, strict=True)
        ]
        yield from sweeper.launcher.launch(launches, initial_job_idx=0)


def _plan(sweeper: Any, grid: list[list[str]], folder: Path) -> list[Job]:
    """Build every job, so that a mistake in the last is found before the first runs."""
    forget_edited_modules()
    forget_built()
    jobs, parts_used = [], dict[str, bool]()
    for overrides in grid:
        composed = sweeper.hydra_context.config_loader.load_sweep_config(sweeper.config, overrides)
        config, used = resolve(composed)
        task = build(config)
        require(
            type(config["seed"]) is int and config["seed"] >= 0,
            f"seed must be a whole number from 0 up, not {config['seed']!r}",
        )
        jobs.append(Job(overrides, composed, task, task.cases(), folder / "jobs" / fingerprint(config, task)))
        parts_used |= {group: here or parts_used.get(group, False) for group, here in used.items()}
    for group, used_once in parts_used.items():
        require(
            used_once, f"no method in this sweep takes {group}; choose one that does, such as method=patch"
        )
    return jobs
