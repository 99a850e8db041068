"""Time a piece of work, with JAX's compilation apart."""

import time
from collections.abc import Callable

import jax


def timed[Result](work: Callable[[], Result]) -> tuple[Result, dict[str, float]]:
    """What `work` returns once it is ready, and its `seconds` and `compile_seconds`.

    Tracing, lowering and loading from the cache count as compilation.
    """
    spans: list[tuple[float, float]] = []

    def note(event: str, start_time: float, end_time: float, **_: str | int) -> None:
        if event.startswith("/jax/core/compile/"):
            spans.append((start_time, end_time))

    jax.monitoring.register_event_time_span_listener(note)
    try:
        start = time.perf_counter()
        result = jax.block_until_ready(work())
        total = time.perf_counter() - start
    finally:
        jax.monitoring.unregister_event_time_span_listener(note)
    compiling = covered(spans)
    return result, {"seconds": max(total - compiling, 0.0), "compile_seconds": compiling}


def covered(spans: list[tuple[float, float]]) -> float:
    """The length of the spans' union: traces nest, and threads overlap."""
    length, reached = 0.0, float("-inf")
    for start, end in sorted(spans):
        length += max(end - max(start, reached), 0.0)
        reached = max(reached, end)
    return length
