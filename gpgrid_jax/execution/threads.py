"""Threads for work that lets go of the interpreter's lock, as NumPy, SciPy and compiled JAX programs do."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

# On fewer values the time goes to the interpreter, and threads only queue for it.
_FEWEST_VALUES = 20_000
_MOST_BYTES_AT_ONCE = 2**31

_blas_lock, _blas_limit = threading.Lock(), ExitStack()
_blas_users = 0


def parallel_map(
    function: Callable[..., Any], *items: Iterable[Any], size: int = _FEWEST_VALUES, bytes_each: int = 64
) -> Iterator[Any]:
    """`map`, in order, on as many threads as pay and as memory allows.

    Only a few results wait in memory. Work that has not started is dropped on an error or Ctrl-C.

    Args:
        function: Called with one item from each iterable.
        items: The iterables.
        size: About how many array values one call works on.
        bytes_each: The working memory that a call needs for each of those values.
    """
    threads = min(cores(), _MOST_BYTES_AT_ONCE // (size * bytes_each)) if size >= _FEWEST_VALUES else 1
    if threads < 2:
        yield from map(function, *items, strict=True)
        return
    waiting: deque[Future[Any]] = deque()
    with _single_threaded_blas(), ThreadPoolExecutor(threads) as pool:
        try:
            for arguments in zip(*items, strict=True):
                waiting.append(pool.submit(function, *arguments))
                if len(waiting) > 2 * threads:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def cores() -> int:
    """The cores that this process may use, which on a cluster are far fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _single_threaded_blas() -> Iterator[None]:
    """LAPACK's own threads would fight ours. The limit is the whole process's, so the last user lifts it."""
    global _blas_users
    with _blas_lock:
        if not _blas_users and (controller := _blas_controller()):
            _blas_limit.enter_context(controller.limit(limits=1, user_api="blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()


@cache
def _blas_controller() -> Any:
    import scipy.linalg  # noqa: F401  JAX borrows SciPy's LAPACK, which has to be loaded to be found

    try:
        from threadpoolctl import ThreadpoolController
    except ImportError:  # a bare accelerator image, where it does not matter
        return None
    return ThreadpoolController()
