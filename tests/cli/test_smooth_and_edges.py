import json
import sys

import imageio.v3 as imageio
import numpy as np
import pandas as pd
import pytest

from gpgrid_jax import networks
from gpgrid_jax.cli import main
from gpgrid_jax.io.samples import load_sample


@pytest.fixture
def gpgrid(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder, and gives its exit status and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["gpgrid", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main.main()
        return stop.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def cohort(tmp_path):
    cohort = networks.simulate(120, 30)
    cohort.expression.rename({"G0": "other"}).to_csv(tmp_path / "in.csv")
    cohort.edges.to_csv(tmp_path / "edges.tsv", sep="\t", index=False)
    return cohort


def test_smooth_writes_what_the_library_gives(gpgrid, cohort):
    status, said = gpgrid("smooth in.csv --network edges.tsv -o out.tsv --method diffusion --set beta=2")
    assert status == 0 and "119 of 120 genes matched" in said
    expected = networks.smooth(pd.read_csv("in.csv", index_col=0), cohort.edges, networks.Diffusion(beta=2))
    pd.testing.assert_frame_equal(pd.read_csv("out.tsv", sep="\t", index_col=0), expected, atol=1e-6)


def test_smooth_measures_noise_from_replicates(gpgrid, cohort):
    clean = cohort.expression.iloc[:, np.arange(30) // 2].set_axis(cohort.expression.columns, axis=1)
    (clean + 0.4 * np.random.default_rng(1).normal(size=clean.shape)).to_csv("in.csv")
    pd.Series(np.arange(30) // 2, clean.columns, name="group").to_csv("groups.csv")
    status, said = gpgrid("smooth in.csv --network edges.tsv -o out.csv --replicates groups.csv")
    assert status == 0
    assert float(said.split()[-2]) == pytest.approx(0.4, abs=0.03)
    assert np.square(pd.read_csv("out.csv", index_col=0) - clean).mean().mean() < 0.8 * 0.4**2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--network edges.tsv -o out.csv", "give --noise-std"),
        ("--network edges.tsv -o in.csv --noise-std 1 --overwrite", "is an input"),
        ("--network edges.tsv -o yeast.txt --noise-std 1", "already exists"),
        ("--network edges.tsv -o out.png --noise-std 1", "must end in"),
        ("--network yeast.txt -o out.csv --noise-std 1", "in.csv: only 0 of 120 genes"),
        ("--network absent.txt -o out.csv --noise-std 1", "absent.txt: cannot be read"),
        ("--network in.csv -o out.csv --noise-std 1", "not a list of gene pairs"),
        ("--network edges.tsv -o out.csv --replicates in.csv", "a row per sample"),
        ("--network edges.tsv -o out.csv --method svr --set clusters=many", "clusters must be"),
        ("--network edges.tsv -o out.csv --method svr --set colour=1", "settings are"),
    ],
)
def test_smooth_refuses_in_one_line_and_changes_nothing(gpgrid, cohort, tmp_path, options, message):
    (tmp_path / "yeast.txt").write_text("YKR026C\tYGL122C\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, said = gpgrid(f"smooth in.csv {options}")
    assert status == 1 and message in said and said.count("\n") == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("sample", "scale", "suffix"), [("camera", 1, "png"), ("astronaut", 1, "png"), ("camera", 257, "tif")]
)
def test_edges_writes_maps_the_reconstruction_and_its_psnr(gpgrid, tmp_path, sample, scale, suffix):
    image = (load_sample(sample)[100:164, 200:250] * scale).astype(np.uint8 if scale == 1 else np.uint16)
    imageio.imwrite("in.png", image)
    status, said = gpgrid("edges in.png -o out --scales 3")
    rebuilt = imageio.imread(f"out/in.reconstruction.{suffix}")
    psnr = 10 * np.log10((255 * scale) ** 2 / np.mean(np.square(rebuilt - image.astype(float))))
    assert status == 0 and psnr > 40 and f"PSNR {psnr:.2f} dB" in said and rebuilt.dtype == image.dtype
    assert json.loads((tmp_path / "out/in.psnr.json").read_text())["psnr_db"] == pytest.approx(psnr)
    shares = [(imageio.imread(f"out/in.edges{level}.png") > 0).mean() for level in (1, 2, 3)]
    assert shares[0] > shares[1] > shares[2] > 0
    assert "already exists" in gpgrid("edges in.png -o out")[1]


def test_edges_takes_a_colour_array_once_told_its_axis(gpgrid):
    np.save("in.npy", load_sample("astronaut")[:20, :30].astype(np.uint8))
    assert "--channel-axis" in gpgrid("edges in.npy -o out")[1]
    assert gpgrid("edges in.npy -o out --channel-axis -1")[0] == 0
    assert imageio.imread("out/in.reconstruction.png").shape == (20, 30, 3)
