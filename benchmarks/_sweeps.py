"""A whole run of `gpgrid-sweep` as a case."""

import shutil
import tempfile
from pathlib import Path

from benchmarks.commands import command
from benchmarks.harness import Case


def sweep_case(*overrides):
    def prepare():
        from gpgrid_jax.sweep import load_results

        folder = tempfile.TemporaryDirectory()
        results = Path(folder.name, "multirun")

        def run():
            shutil.rmtree(results, ignore_errors=True)
            command(folder, "gpgrid-sweep", "-m", *overrides)

        return run, lambda _: f"{load_results(results).seconds.sum():.1f} s in the methods"

    return Case("gpgrid-sweep", " ".join(overrides), prepare, repeats=1)
