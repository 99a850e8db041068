"""Compiling once, sharding over devices, and lowering for accelerators."""

import logging
import os
import subprocess
import sys
from functools import partial

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpgrid_jax as gg
from gpgrid_jax.images.group_gradients import constants_of, denoise_differentiably
from gpgrid_jax.images.patch_gp import solve_chunk

RANDOM = np.random.default_rng(0)
ON_THREE_DEVICES = """
import sys
for absent in ("threadpoolctl", "pandas", "skimage", "matplotlib", "imageio", "hydra", "sklearn"):
    sys.modules[absent] = None
import jax, numpy as np, gpgrid_jax as gg
assert jax.local_device_count() == 3
image = np.load(sys.argv[1])
np.save(sys.argv[1], [gg.denoise(image, method, 1.0).denoised for method in ("group", "patch_fast")])
"""


@pytest.mark.parametrize("method", ["group", "patch_fast", "nl_means"])
def test_a_new_size_or_level_compiles_nothing(method, caplog, on_gpu):
    gg.denoise(RANDOM.normal(size=(40, 40)), method, 1.0)
    jax.config.update("jax_log_compiles", True)  # the context manager would not reach the worker threads
    try:
        with caplog.at_level(logging.WARNING):
            gg.denoise(RANDOM.normal(size=(17, 151) if on_gpu else (33, 171)), method, 2.0)
            jax.jit(lambda x: x + 1)(1.0)
    finally:
        jax.config.update("jax_log_compiles", False)
    assert caplog.text.count("Compiling") == 1


def test_three_devices_64_bit_mode_and_bare_dependencies_give_the_same_result(tmp_path):
    image = RANDOM.normal(size=(24, 500)) + np.arange(500) % 50 / 10
    np.save(path := tmp_path / "image.npy", image)
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "3", "JAX_ENABLE_X64": "1"}
    subprocess.run([sys.executable, "-c", ON_THREE_DEVICES, path], env=environment, check=True, timeout=300)
    assert_allclose(
        np.load(path), [gg.denoise(image, m, 1.0).denoised for m in ("group", "patch_fast")], atol=0.02
    )


def test_an_accelerators_single_program_gives_the_result_of_pieces(monkeypatch):
    image = RANDOM.normal(size=(2, 30, 41)) + np.arange(41) % 10
    image[:, 5:9, 7:20] = np.nan
    settings = gg.GroupGP(gg.GroupGP().passes[:2])
    results = []
    for backend in ("cpu", "gpu"):
        monkeypatch.setattr(jax, "default_backend", lambda backend=backend: backend)
        monkeypatch.setattr("gpgrid_jax.images.group_canvas._SIDES", (48,))
        found = gg.denoise(image, settings, 1.0, channel_axis=0, uncertainty=True, fill=True)
        results.append([found.denoised, found.spatial_std])
    assert_allclose(*results, atol=2e-3)


@pytest.mark.parametrize("platform", ["tpu", "cuda"])
def test_the_compiled_functions_lower_for_accelerators(platform, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: platform)
    image, patch, group = np.zeros((40, 40), np.float32), gg.PatchGP(), gg.GroupGP()
    patches = jax.tree.map(lambda part: np.stack([part, part]), patch.patch_at(image, 0, 0))
    for function, arguments in (
        (partial(solve_chunk, patch), (patches, 2, None)),
        (partial(denoise_differentiably, group), (constants_of(group), image)),
    ):
        module = jax.export.export(jax.jit(function), platforms=[platform])(*arguments).mlir_module()
        assert "lapack" not in module and "HIGHEST" in module
