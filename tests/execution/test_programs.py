import os
import subprocess
import sys
from dataclasses import dataclass

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpgrid_jax as gg
from gpgrid_jax.execution import programs
from gpgrid_jax.gp.linalg import inverse
from gpgrid_jax.grid import designs

MATRIX = np.float32([[2, 1], [1, 3]])


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Calls a function as a new process would, and says whether it was traced."""
    monkeypatch.setattr(programs, "_STARTED", np.inf)
    traces = []

    def function(settings, matrix):
        traces.append(settings)
        return inverse(matrix) * sum(jax.tree.leaves(settings), 1), None

    function.__module__, function.__qualname__ = "gpgrid_jax.example", "function"

    def call(settings=None, matrix=MATRIX, folder=tmp_path):
        traces.clear()
        found, nothing = jax.jit(programs.stored(function, folder))(settings, matrix)
        assert nothing is None
        assert_allclose(found, np.linalg.inv(matrix) * sum(jax.tree.leaves(settings), 1), rtol=1e-5)
        return bool(traces)

    return call


def test_a_program_is_traced_again_only_for_other_sizes_shapes_or_software(run, monkeypatch):
    assert run(gg.NLMeans())
    assert not run(gg.NLMeans(h=0.3))
    assert run(gg.NLMeans(patch_radius=2))
    assert run(gg.NLMeans(), MATRIX[:1, :1])
    monkeypatch.setattr(programs, "_software", lambda: "newer")
    assert run(gg.NLMeans())


def test_a_damaged_or_unwritable_store_only_costs_time(run, tmp_path):
    run()
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:-1])
    assert run() and not run()
    assert run(folder=entry / "below a file")


@dataclass(frozen=True)
class Own(gg.Method):
    share: float = 0.5


@dataclass(frozen=True)
class OwnDesign:
    def __call__(self, squares):
        return designs.ring(squares)


@pytest.mark.parametrize("settings", [Own(), gg.PatchGP(design=OwnDesign()), gg.PatchGP()])
def test_nothing_is_stored_for_functions_or_a_users_classes(settings, run, tmp_path):
    assert run(settings) and not list(tmp_path.iterdir())


def test_nothing_is_stored_once_the_source_has_changed(run, tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "_STARTED", 0)
    assert run() and not list(tmp_path.iterdir())


def test_a_new_process_runs_a_stored_factorisation(tmp_path):
    code = (
        "from gpgrid_jax.runtime import configure_jax; configure_jax(); import numpy as np;"
        "from gpgrid_jax.execution import devices, programs; from gpgrid_jax.gp import linalg;"
        "programs._STARTED = np.inf;"
        "print(devices.compiled(linalg._invert_cholesky)(4 * np.eye(2))[0, 0])"
    )
    environment = os.environ | {"GPGRID_PROGRAMS_DIR": str(tmp_path), "JAX_PLATFORMS": "cpu"}
    written = set()
    for _ in range(2):
        assert subprocess.check_output([sys.executable, "-c", code], env=environment).strip() == b"0.5"
        written |= {entry.stat().st_mtime_ns for entry in tmp_path.iterdir()}
    assert len(written) == 1
