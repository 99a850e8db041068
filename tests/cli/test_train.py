from dataclasses import replace
from pathlib import Path

import imageio.v3 as iio
import jax
import numpy as np
import pytest
import skimage.data
from numpy.testing import assert_allclose, assert_array_equal

import gpgrid_jax as gg
from gpgrid_jax.images import presets
from gpgrid_jax.images.group import training

LEARNED = gg.presets["learned"]
ONE_PASS = (gg.Pass(4, 6, 4, 3, -1.0),)


@pytest.mark.slow
def test_training_resumes_exactly_and_its_weights_are_used(command, monkeypatch, on_gpu):
    camera = skimage.data.camera()[60:, 130:]
    monkeypatch.setattr(presets, "LEARNED", replace(LEARNED, passes=ONE_PASS))
    monkeypatch.setattr(training.Training, "for_device", lambda *given: training.Training(*given, 16, 4, 8))
    for number, part in enumerate((camera[:64, :64], camera[64:128, 64:128])):
        iio.imwrite(f"{number}.png", np.uint8(part))
    train = "train", "0.png", "1.png", "--from-scratch", "--width", 3, "--steps", 64, "-o"
    run = training.Training.run

    def stopped(*arguments):
        yield next(run(*arguments))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(training.Training, "run", stopped)
        assert command(*train, "resumed.npz")[0] != 0
    assert "resuming after 8 steps" in command(*train, "resumed.npz")[1]
    status, out, _ = command(*train, "whole.npz")
    assert status == 0 and float(out.split(" adds ")[1].split()[0]) > 0
    assert not list(Path().glob("*.checkpoint"))
    resumed, whole = gg.load_network("resumed.npz"), gg.load_network("whole.npz")
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=0.01 * on_gpu), resumed, whole)
    assert command("denoise", "0.png", "--weights", "whole.npz", "--noise-std", 9, "-o", "out.png")[0] == 0
    expected = gg.denoise(iio.imread("0.png"), replace(presets.LEARNED, network=whole), 9).denoised
    assert_array_equal(iio.imread("out.png"), np.rint(expected).clip(0, 255))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("train", "tiny.png", "-o", "w.npz"), "tiny.png: has a side under 32"),
        (("train", "gaps.npy", "-o", "w.npz"), "gaps.npy: has missing pixels"),
        (("train", "tiny.png", "-o", "w.png"), "must end in .npz"),
        (("train", "tiny.png", "-o", "w.npz", "--width", 8), "--width needs --from-scratch"),
        (("denoise", "tiny.png", "--weights", "gaps.npy"), "gaps.npy: is damaged"),
        (("denoise", "tiny.png", "--weights", "w.npz", "--method", "group"), "is for --method learned"),
    ],
)
def test_mistakes_are_named(arguments, cause, command):
    iio.imwrite("tiny.png", np.eye(8, dtype=np.uint8))
    np.save("gaps.npy", np.full((40, 40), np.nan))
    status, _, error = command(*arguments)
    assert status == 1 and cause in error
