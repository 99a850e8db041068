"""Threads for NumPy and SciPy work, which lets go of the interpreter's lock. Importing this loads no JAX."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any


@contextmanager
def thread_pool(threads: int | None = None) -> Iterator[ThreadPoolExecutor]:
    """By default a thread per core. Work that has not started is dropped on an error or Ctrl-C."""
    with single_threaded_blas(), ThreadPoolExecutor(threads or cores()) as pool:
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def mapping(threaded: bool, threads: int | None = None) -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map`, on a `thread_pool` if the work is large enough to repay one."""
    with thread_pool(threads) as pool:
        yield pool.map if threaded else map


def cores() -> int:
    """Those that this process may use, which on a cluster are far fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def single_threaded_blas() -> AbstractContextManager[Any]:
    """LAPACK's own threads would fight ours for the cores and take twice as long."""
    controller = _blas_controller()
    return controller.limit(limits=1, user_api="blas") if controller else nullcontext()


@cache
def _blas_controller() -> Any:
    import scipy.linalg  # noqa: F401  JAX borrows SciPy's LAPACK, which has to be loaded to be found

    try:
        from threadpoolctl import ThreadpoolController
    except ImportError:  # a bare accelerator image, where it does not matter
        return None
    return ThreadpoolController()
