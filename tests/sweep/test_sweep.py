import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import imageio.v3 as imageio
import jax
import numpy as np
import pandas as pd
import pytest
from omegaconf import OmegaConf

import gpgrid_jax as gg
from gpgrid_jax.errors import InputError
from gpgrid_jax.images.presets import presets
from gpgrid_jax.io.samples import load_sample
from gpgrid_jax.sweep import load_results, run_sweep
from gpgrid_jax.sweep.job import recorded_rows
from gpgrid_jax.sweep.main import CONF
from gpgrid_jax.sweep.noise import pattern
from gpgrid_jax.sweep.parts import PARTS, put_in
from gpgrid_jax.sweep.settings import build, to_config
from gpgrid_jax.sweep.tasks.denoise import Denoise

pytestmark = pytest.mark.usefixtures("folder")

SMALL = ("data.crop=14", "data.limit=2")
PATCH = ("method=patch", "method.patch_size=8", "method.overlap=2", "method.max_steps=0", *SMALL)
SCORES = ["mse", "psnr", "ssim"]
DESIGN = """
import jax.numpy as jnp
from own_weights import weighted

def corners(squares, scale):
    return weighted(squares[:, ::2, ::2].reshape(len(squares), -1), scale)
"""


def command(*arguments):
    program = [sys.executable, "-c", "from gpgrid_jax.sweep.main import main; main()"]
    done = subprocess.run([*program, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return load_results()


def test_a_row_holds_the_swept_keys_and_the_librarys_own_score():
    table = run_sweep("method=mean,median", "noise.snr=2,10", "seed=3", *SMALL)
    assert list(table.columns[:8]) == ["method", "noise.snr", "image", *SCORES, "seconds", "compile_seconds"]
    assert len(table) == 8
    clean = load_sample("camera")[249:263, 249:263]
    noisy = clean + clean.std() / 10 * pattern(3, "camera.png", clean.shape)
    mse = np.mean(np.square(gg.denoise(noisy, "median", 1.0).denoised - clean))
    row = table.set_index(["method", "noise.snr", "image"]).loc["median", 10, "camera.png"]
    assert (row.mse, row.psnr) == pytest.approx((mse, 10 * np.log10(255**2 / mse)), rel=1e-4)
    (sweep,) = Path("multirun").iterdir()
    assert imageio.imread(sweep / "results.png").ndim == 3
    record = json.loads((sweep / "jobs" / row.job / "job.json").read_text())
    assert (record["seed"], record["config"]["noise"]["snr"]) == (3, 10)
    assert {"jax", "python", "gpgrid-jax"} <= set(record["versions"])
    assert record["device"]["count"] >= 1


@pytest.mark.parametrize("name", presets)
def test_a_presets_config_builds_that_preset(name):
    built = build(to_config(presets[name]))
    assert jax.tree.all(jax.tree.map(np.array_equal, built, presets[name]))


@pytest.mark.parametrize("name", ["patch", "group"])
def test_every_shipped_part_builds(name):
    paths = [path for group in PARTS for path in (CONF / group).iterdir() if path.stem != "learned"]
    methods, preset = {}, gg.PatchGP() if name == "patch" else gg.GroupGP(presets[name].passes[:2])
    for path in paths:
        group, config = path.parent.name, to_config(preset)
        part = OmegaConf.to_container(OmegaConf.create({group: OmegaConf.load(path)}), resolve=True)[group]
        if put_in(config, group, part):
            methods[group, path.stem] = build(config)
    if name == "group":
        assert ("kernel", "additive") not in methods and ("pseudo_inputs", "learned_neural") not in methods
        assert methods["kernel", "matern"].kernel(np.zeros(1)) == 16
        return
    assert sum(not method.coordinates for method in methods.values()) == 1
    for method in methods.values():
        squares = np.ones((4, *[2 * method.radius + 1] * 2), np.float32)
        assert len(jax.eval_shape(method.design.__call__, squares)) == 4


def test_only_the_first_of_like_jobs_compiles():
    table = run_sweep(
        *PATCH, "pseudo_inputs=gaussian_weighted", "noise.std=5,20", "pseudo_inputs.width=0.5,1"
    )
    assert table.compile_seconds[0] > 0 and table.psnr.nunique() == 8
    assert (table.compile_seconds[1:] == 0).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("method=patch method.patch_size=30,6", r"overlap \(6\) must be smaller"),
        ("method=patch method.radius=1,1.5", "method.radius must be a whole number"),
        ("method=patch method.blend=mean,tapred", "blend must be one of"),
        ("method=patch +method.radus=2", "radus"),
        ("method=patch method.radus=2", "Could not override 'method.radus'"),
        (
            "method=pach",
            "Could not find 'method/pach'. Available options in 'method': gaussian .* patch_fast$",
        ),
        ("data.path=é,(", "cannot be parsed; quote"),
        ("noise.snr=???", "Missing mandatory value"),
        ("seed=${sed}", "'sed' not found$"),
        ("method=mean pseudo_inputs=cross", "no method in this sweep takes pseudo_inputs"),
        ("method=patch pseudo_inputs=pca +pseudo_inputs.count=2", "count"),
        ("method=patch pseudo_inputs=ring pseudo_inputs._target_=nowhere.design", "cannot be imported"),
        (
            "method=patch pseudo_inputs=ring pseudo_inputs._target_=jax.numpy.mean +pseudo_inputs.axis=1",
            "reads the pixel",
        ),
        ("noise.snr=5,0", "noise.snr must be positive"),
        ("noise.snr=5 noise.std=5", "not both"),
        ("seed=0,-1", "seed must be"),
        ("data.path=absent", "does not exist"),
        ("data.crop=96,2", "data.crop"),
        ("data.samples=[lena]", "no sample is called"),
        ("task=paint", "task must be one of"),
    ],
)
def test_a_mistake_in_any_job_stops_the_sweep_before_it_starts(calls, arguments, message):
    with pytest.raises(InputError, match=message):
        run_sweep(*arguments.split())
    assert not calls
    assert not Path("multirun").exists()


def test_a_failed_case_loses_no_other_and_is_tried_again(calls):
    Path("data").mkdir()
    Path("data/=1+1.png").write_text("not a picture")
    imageio.imwrite("data/good.png", load_sample()[:14, :14].astype(np.uint8))
    for _ in range(2):
        with pytest.raises(InputError, match=r"2 of 4 cases failed.*is not an image"):
            run_sweep("method=mean", "data.path=data", "seed=0,1")
    table = load_results()
    assert table.image.tolist() == ["'=1+1.png", "good.png"] * 2
    assert table.psnr.notna().tolist() == table.error.isna().tolist() == [False, True] * 2
    assert calls[4:] == [(0, "=1+1.png"), (1, "=1+1.png")]


def test_an_interrupted_sweep_does_only_what_is_left(calls, monkeypatch):
    arguments, run = ("method=mean", "seed=0,1,2", *SMALL), Denoise.run

    def interrupted(task, case):
        if len(calls) == 3:
            raise KeyboardInterrupt
        return run(task, case)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Denoise, "run", interrupted)
        run_sweep(*arguments)
    assert load_results().psnr.notna().sum() == 3
    assert run_sweep(*arguments).psnr.notna().all()
    assert len(calls) == len(set(calls)) == 6


def test_jobs_that_differ_only_in_numbers_are_planned_as_hydra_composes_them(methods):
    both = run_sweep("method=nl_means", "method.h=1,0.5", "data.limit=1", folder="one")
    alone = run_sweep("method=nl_means", "method.h=0.5", "data.limit=1", folder="one")
    assert [method.h for method in methods] == [1, 0.5]
    assert alone.job[0] == both.job[1] != both.job[0]


def test_changed_data_is_not_answered_from_old_results():
    errors = []
    for scale in (1, 2):
        np.save("image.npy", scale * load_sample()[249:263, 249:263])
        os.utime("image.npy", (scale, scale))
        errors.append(run_sweep("method=mean", "data.path=image.npy").mse[0])
    assert errors[1] == pytest.approx(4 * errors[0], rel=1e-4)


@pytest.mark.slow
def test_a_design_outside_the_package_is_swept_and_an_edit_to_it_is_noticed(calls):
    Path("conf/pseudo_inputs").mkdir(parents=True)
    Path("conf/pseudo_inputs/corners.yaml").write_text("_target_: own_design.corners\nscale: 0.5\n")
    Path("own_design.py").write_text(DESIGN)
    Path("own_weights.py").write_text("def weighted(values, scale):\n    return values * scale\n")
    Path("conf/method").mkdir()
    Path("conf/method/small.yaml").write_text(
        "defaults: [patch, _self_]\npatch_size: 8\noverlap: 2\nmax_steps: 0\n"
    )
    arguments = ("--config-dir=conf", "method=small,mean", "pseudo_inputs=ring,corners", *SMALL)
    table = run_sweep(*arguments).groupby(["method", "pseudo_inputs"]).first()
    assert table.mse["small", "corners"] != table.mse["small", "ring"]
    assert len(calls) == 6, "the baseline runs once for both designs"
    Path("own_weights.py").write_text("def weighted(values, scale):\n    return values * scale / 2\n")
    edited = run_sweep(*arguments).groupby(["method", "pseudo_inputs"]).first()
    assert (edited.job != table.job).tolist() == (edited.mse != table.mse).tolist() == [False, True, False]


@pytest.mark.parametrize(
    "launcher", ["joblib hydra.launcher.n_jobs=2", pytest.param("submitit_local", marks=pytest.mark.slow)]
)
def test_launchers_give_the_numbers_of_a_serial_run(launcher):
    arguments = ("method=gaussian", "noise.snr=2,10", *SMALL)
    serial = run_sweep(*arguments, folder="serial")
    launched = command("-m", *arguments, *f"hydra/launcher={launcher}".split())
    pd.testing.assert_frame_equal(
        launched[["noise.snr", "image", *SCORES]], serial[["noise.snr", "image", *SCORES]], check_exact=True
    )


def test_a_folder_in_format_version_one_loads_and_takes_a_new_sweep():
    old = shutil.copytree(Path(__file__).parent / "released", "old")
    table = load_results(old)
    assert table.method.tolist() == ["mean", "nl_means"]
    for row in table.itertuples():
        assert recorded_rows(Path(old, "jobs", row.job))[row.image]["psnr"] == pytest.approx(row.psnr)
    again = run_sweep("method=mean,nl_means", "data.crop=16", "data.limit=1", folder=old)
    np.testing.assert_allclose(again.psnr, table.psnr, atol=0.02)
