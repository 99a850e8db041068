"""Run one compiled function over many fixed-shape pieces, on every core and every local device.

Fixed shapes bound memory and mean that a new image size compiles nothing.
"""

import itertools
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Shaped

from gpgrid_jax.threads import cores, thread_pool

# Told the share of the whole job, from 0 to 1, that has just been finished.
Tick = Callable[[float], None]


def part_of(tick: Tick, share: float) -> Tick:
    """The tick of a step that is this share of the job."""
    return lambda done: tick(done * share)


def on_cpu() -> bool:
    """CPUs want pieces that fit in cache; accelerators want wide ones."""
    return jax.default_backend() == "cpu"


def map_pieces(
    function: Callable[..., Any], settings: Hashable, pieces: Iterable[tuple[Any, ...]]
) -> Iterator[Any]:
    """Yield `function(settings, *piece)` for each piece, in order, as NumPy arrays.

    Each call takes one piece per device. XLA gets little from a second core on problems this small, so calls
    overlap on threads.
    """
    devices = len(jax.local_devices())
    program = _sharded(function, settings)

    def run(batch: list[tuple[Any, ...]]) -> list[Any]:
        padded = batch + batch[-1:] * (devices - len(batch))
        results = jax.device_get(program(*jax.tree.map(lambda *parts: np.stack(parts), *padded)))
        return [jax.tree.map(lambda part, i=i: part[i], results) for i in range(len(batch))]

    remaining = iter(pieces)
    batches = iter(lambda: list(itertools.islice(remaining, devices)), [])
    return itertools.chain.from_iterable(map_on_threads(run, batches))


def map_on_threads(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """`map`, with enough calls at once to keep the devices busy and only a few more in memory."""
    threads = max(1, cores() // jax.local_device_count()) if on_cpu() else 2
    waiting: deque[Future[Any]] = deque()
    with thread_pool(threads) as pool:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


@lru_cache(maxsize=128)
def _sharded(function: Callable[..., Any], settings: Hashable) -> Callable[..., Any]:
    def on_one_device(*piece: Any) -> Any:
        result = function(settings, *jax.tree.map(lambda part: part[0], piece))
        return jax.tree.map(lambda part: part[None], result)

    mesh, split = Mesh(np.array(jax.local_devices()), ("pieces",)), PartitionSpec("pieces")
    return compiled(jax.shard_map(on_one_device, mesh=mesh, in_specs=split, out_specs=split, check_vma=False))


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`jax.jit`, less a GPU's tuning of each small product, which takes minutes."""
    untuned = {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False}
    return jax.jit(function, compiler_options=untuned)


def overlap(top: int, left: int, size: tuple[int, ...], shape: tuple[int, ...]) -> tuple[Any, Any]:
    """Where a window meets an image, as an index into the image and one into the window."""
    spans = [
        (max(at, 0), min(at + n, limit), at)
        for at, n, limit in zip((top, left), size[-2:], shape[-2:], strict=True)
    ]
    return (..., *(slice(a, b) for a, b, _ in spans)), (..., *(slice(a - at, b - at) for a, b, at in spans))


def cut(
    image: Shaped[np.ndarray, "*lead h w"], top: int, left: int, size: tuple[int, int], outside: float = 0.0
) -> Shaped[np.ndarray, "*lead rows cols"]:
    """A window, not to be written to, that may reach past the image's edges."""
    in_image, in_window = overlap(top, left, size, image.shape)
    if image[in_image].shape[-2:] == size:
        return image[in_image]
    window = np.full(image.shape[:-2] + size, outside, image.dtype)
    window[in_window] = image[in_image]
    return window


def add_into(image: Shaped[np.ndarray, "*lead h w"], top: int, left: int, window: np.ndarray) -> None:
    """Add a window to the image in place, dropping what lies past the edges."""
    in_image, in_window = overlap(top, left, window.shape, image.shape)
    image[in_image] += window[in_window]


def reflected(start: int, length: int, size: int) -> Shaped[np.ndarray, " length"]:
    """`length` indices from `start` on an axis of this size, mirrored about its first and last points."""
    period = max(2 * size - 2, 1)
    indices = np.arange(start, start + length) % period
    return np.minimum(indices, period - indices)
