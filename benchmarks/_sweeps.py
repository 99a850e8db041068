"""A whole run of `gpgrid-sweep` as a case."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import Case, command


def sweep_afresh(folder, *overrides):
    shutil.rmtree(Path(folder.name, "multirun"), ignore_errors=True)
    command(folder, "gpgrid-sweep", "-m", *overrides)


def sweep_case(*overrides):
    def prepare():
        from gpgrid_jax.sweep import load_results

        folder = tempfile.TemporaryDirectory()
        results = Path(folder.name, "multirun")
        run = partial(sweep_afresh, folder, *overrides)
        return run, lambda _: f"{load_results(results).seconds.sum():.1f} s in the methods"

    return Case("gpgrid-sweep", " ".join(overrides), prepare, repeats=1)
