"""Measure one case in a process of its own, so that first-call time and peak memory are its alone."""

import importlib
import multiprocessing
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Case:
    """One row. Rows that share a `job` are compared with the one marked `peer`.

    `prepare()` is not timed. It returns `(run, score)`: `run()` does the work and waits for it, and
    `score(result)` gives the quality as text. A case that does only part of the job gives that `share` of it.
    One that takes over ten minutes is run only `on_request`, that is, when `--only` names it.
    """

    job: str
    name: str
    prepare: Callable
    peer: bool = False
    repeats: int = 3
    share: float = 1.0
    on_request: bool = False


def command(folder, program, *arguments):
    """Run one of our programs in a temporary folder, with its own compilation cache, so at first cold."""
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": f"{folder.name}/cache"}
    subprocess.run(
        [Path(sys.executable).with_name(program), *arguments],
        cwd=folder.name,
        env=environment,
        check=True,
        capture_output=True,
    )


def cases_of(suite, data):
    return list(importlib.import_module(f"benchmarks.{suite}").cases(data))


def measure(suite, data, index):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_measure_here, suite, data, index).result()


def _measure_here(suite, data, index):
    case = cases_of(suite, data)[index]
    run, score = case.prepare()
    seconds = []
    for _ in range(1 + case.repeats):
        result = None  # or the last run's output counts towards this one's memory
        start = time.perf_counter()
        result = run()
        seconds.append(time.perf_counter() - start)
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    warm = min(seconds[1:] or seconds)
    return {
        "quality": score(result),
        "warm": warm / case.share,
        "first": warm / case.share + seconds[0] - warm,
        "peak_gb": peak * 1024 / 1e9,
    }
