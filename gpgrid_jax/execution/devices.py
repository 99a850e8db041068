"""What differs between a CPU and an accelerator."""

import os
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import sequential_vmap

from gpgrid_jax.execution.programs import stored

# A GPU would spend minutes tuning each small matrix product.
_UNTUNED = {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False}
# From this many along an array's last axis, XLA's loops on a CPU use the vector units.
VECTOR_BATCH = 32


def on_cpu() -> bool:
    """Whether JAX computes on the CPU, which wants pieces that fit in cache. Accelerators want wide ones."""
    return jax.default_backend() == "cpu"


def working_set() -> int:
    """How many matrix entries to work on at once: a core's cache, or a share of an accelerator's memory."""
    if on_cpu():
        return 2**16
    # Fitting takes 17 bytes for each entry of a covariance with the default kernel, and more with others.
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 2**33) // 150


def lanes(entries: int) -> int | None:
    """How many fits of this many covariance entries fill an accelerator, for `gp.fit`. None on a CPU."""
    return None if on_cpu() else max(1, 2**25 // entries)


@cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`jax.jit`, with matrix products at full precision, which is not a GPU's or a TPU's default.

    On a CPU the traced program is kept in `GPGRID_PROGRAMS_DIR`, which the commands set.
    """

    @wraps(function)
    def precise(*arguments: Any) -> Any:
        with jax.default_matmul_precision("highest"):
            return function(*arguments)

    nested = jax.jit(precise)
    if jax.default_backend() == "gpu":
        outermost = jax.jit(precise, compiler_options=_UNTUNED)  # only there does JAX take options
    elif (
        on_cpu()
        and jax.config.values["jax_enable_compilation_cache"]
        and (folder := os.environ.get("GPGRID_PROGRAMS_DIR"))
    ):
        outermost = jax.jit(stored(precise, Path(folder)))
    else:
        return nested

    def call(*arguments: Any) -> Any:
        traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(arguments))
        return (nested if traced else outermost)(*arguments)

    return call


def map_problems(function: Callable[[Any], Any], batch: Any) -> Any:
    """`vmap` for a function that may call LAPACK, as a user's design may: see `factorise_each`."""
    return lax.map(function, batch, batch_size=None if on_cpu() else 0)


def factorise_each(matrices: jax.Array, direct: Callable[..., Any], blocked: Callable[..., Any]) -> jax.Array:
    """Factorise a batch of matrices by `direct`, a library call, or `blocked(factorise_block, matrices)`."""

    def on_accelerator(batch: jax.Array) -> jax.Array:
        # Small matrices come in thousands, where a GPU's batched solve is far slower above 32 rows.
        # In large ones, products run several times faster than solves.
        size = batch.shape[-1]
        return blocked(on_accelerator, batch) if 32 < size <= 128 or size > 320 else direct(batch)

    # JAX's batched LAPACK waits on XLA's thread pool from inside it, and hangs when calls overlap.
    one_by_one = jnp.vectorize(sequential_vmap(direct), signature="(n,n)->(n,n)")
    return lax.platform_dependent(matrices, cpu=one_by_one, default=on_accelerator)


def fusion_barrier(arrays: Any) -> Any:
    """Marks a place in a long sum. Without these a GPU splits the sum badly, and stores every term."""
    return arrays if on_cpu() else lax.optimization_barrier(arrays)
