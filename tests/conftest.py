import os
import tempfile
from pathlib import Path

import jaxtyping
import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_configure(config):
    """Workers and the commands they start share one new compilation cache, and leave the user's alone."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        cache = tempfile.TemporaryDirectory()
        config.add_cleanup(cache.cleanup)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = cache.name
    os.environ["GPGRID_PROGRAMS_DIR"] = ""  # a stored program would not see what a test has patched
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the workers already fill the cores
    if (worker := os.environ.get("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_setaffinity"):
        # XLA's threads spin while they wait for a busy core, so each worker keeps to its own.
        cores = sorted(os.sched_getaffinity(0))
        share = cores[int(worker[2:]) % len(cores) :: int(os.environ["PYTEST_XDIST_WORKER_COUNT"])]
        os.sched_setaffinity(0, share)
    jaxtyping.install_import_hook("gpgrid_jax", "shape_checks.checked")
    from gpgrid_jax.runtime import configure_jax  # after the hook, which only sees later imports

    configure_jax()
    from gpgrid_jax.execution import threads

    threads.cores = lambda: 2  # so that the threaded paths run on one core too


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data sets, which is not part of the project."""
    if not SHARED.is_dir():
        pytest.skip("reference data is absent")
    return SHARED


@pytest.fixture(scope="session")
def on_gpu():
    """A GPU adds in an order that varies, so only there may equal inputs differ by rounding."""
    from gpgrid_jax.execution.devices import on_cpu

    return not on_cpu()
