"""One job: what it is, where its record lies, and running it."""

import json
import sys
import traceback
from contextlib import chdir
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from gpgrid_jax.errors import InputError, require
from gpgrid_jax.io.atomic import atomic_write
from gpgrid_jax.sweep.identity import device, fingerprint, versions
from gpgrid_jax.sweep.settings import Config, build, resolve
from gpgrid_jax.sweep.task import Row, Task

RECORD, TRIALS = "job.json", "trials"


@dataclass(frozen=True)
class Job:
    """Jobs with the same settings, such as a baseline under two designs, share a folder and run once.

    Attributes:
        overrides: As on the command line.
        config: The task's, in plain values.
        task: What that builds.
        parts: For each part that was chosen, such as `pseudo_inputs`, whether the method takes it.
        metric: The column to show and to optimise.
        folder: Holds the record, and any arrays.
    """

    overrides: list[str]
    config: Config
    task: Task
    parts: dict[str, bool]
    metric: str
    folder: Path

    @classmethod
    def of(cls, composed: DictConfig, hydra: Any, overrides: list[str], folder: Path | None = None) -> "Job":
        """The job of a config, under Hydra's own. Its folder is named after what it is, unless it has one."""
        config, parts, metric = resolve(composed)
        task = build(config)
        task.cases()  # its checks say best what is wrong with the data
        folder = folder or Path(hydra.sweep.dir, "jobs", fingerprint(config, task, hydra.launcher))
        return cls(overrides, config, task, parts, metric or task.metric, folder)

    def rows(self) -> list[Row]:
        """A row for each case, as recorded."""
        found = recorded_rows(self.folder)
        return [
            {self.task.case_column: case} | found.get(case, {"error": "not run"}) | {"job": self.folder.name}
            for case in self.task.cases()
        ]

    def finished(self) -> bool:
        return not any("error" in row for row in self.rows())

    def forget(self) -> None:
        (self.folder / RECORD).unlink(missing_ok=True)

    def run(self) -> None:
        """Run the cases that are left. One that fails leaves its error in the record, and the rest go on."""
        rows = {case: row for case, row in recorded_rows(self.folder).items() if "error" not in row}
        record: dict[str, Any] = {
            "overrides": self.overrides,
            "config": self.config,
            "seed": self.config["seed"],
            "versions": versions(),
            "device": device(),
            "rows": rows,
            "tracebacks": {},
        }
        for case in self.task.cases():
            if case in rows:
                continue
            try:
                rows[case] = self._saved(case, self.task.run(case))
            except Exception as error:
                kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
                rows[case] = {"error": kind + str(error).partition("\n")[0]}
                record["tracebacks"][case] = traceback.format_exc()
            write_json(self.folder / RECORD, record)

    def _saved(self, case: str, row: Row) -> Row:
        """The row with a file's name in place of its arrays."""
        if "arrays" not in row:
            return row
        with atomic_write(self.folder / f"{case}.npz", overwrite=True) as draft, draft.open("wb") as file:
            np.savez(file, **row["arrays"])
        return row | {"arrays": f"jobs/{self.folder.name}/{case}.npz"}


def work(composed: DictConfig) -> float | None:
    """Hydra's task function. To another sweeper than ours, such as Optuna's, it returns the metric's mean."""
    hydra = HydraConfig.get()
    with chdir(hydra.runtime.cwd):  # the user's paths and modules are relative to where the sweep started
        output, number = Path(hydra.runtime.output_dir), getattr(hydra.job, "num", 0)
        planned = output if output.parent.name == "jobs" else None
        job = Job.of(composed, hydra, list(hydra.overrides.task), planned)
        if composed.fresh:
            job.forget()
        job.run()
        outcome = "done" if job.finished() else "failed"
        print(f"{outcome} #{number + 1}: {' '.join(job.overrides)}", file=sys.stderr, flush=True)
        if planned:
            return None
        rows = job.rows()
        trial: dict[str, Any] = {"overrides": job.overrides, "parts": job.parts, "metric": job.metric}
        trial |= {"case": job.task.case_column, "rows": rows}
        write_json(Path(hydra.sweep.dir, TRIALS, f"{number}.json"), trial)
    require_success(rows, job.folder.parents[1])
    scores = [name for name, value in rows[0].items() if isinstance(value, Real)]
    require(job.metric in scores, f"metric must be one of {', '.join(scores)}, not {job.metric!r}")
    return float(np.mean([row[job.metric] for row in rows]))


def require_success(rows: list[Row], sweep: Path) -> None:
    if failed := [row for row in rows if "error" in row]:
        record = sweep / "jobs" / failed[0]["job"] / RECORD
        raise InputError(
            f"{len(failed)} of {len(rows)} cases failed, the first with: {failed[0]['error']} ({record})"
        )


def recorded_rows(folder: Path) -> dict[str, Row]:
    """A job's rows, less any whose arrays are gone. A record that is missing or damaged has none."""
    try:
        rows = json.loads((folder / RECORD).read_bytes())["rows"]
        return {
            case: row
            for case, row in rows.items()
            if "arrays" not in row or (folder / f"{case}.npz").exists()
        }
    except FileNotFoundError, ValueError, LookupError, TypeError, AttributeError:
        return {}


def write_json(path: Path, value: Any) -> None:
    with atomic_write(path, overwrite=True) as draft:
        draft.write_text(json.dumps(value, indent=1, default=lambda scalar: scalar.item()))
