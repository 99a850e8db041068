import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from experiments.__main__ import FOLDER, NAMES, main

ALWAYS = {
    "real_noise",
    "image_scores",
    "gene_denoising",
}


@pytest.mark.parametrize(
    "name", [n if n in ALWAYS else pytest.param(n, marks=pytest.mark.slow) for n in NAMES]
)
def test_an_experiment_runs_in_quick_mode_without_reference_data(name, tmp_path):
    main([name, "--quick", "--data", str(tmp_path / "absent"), "--out", str(tmp_path)])
    reports = [*tmp_path.glob("*.md"), *tmp_path.glob("*.png")]
    assert reports
    assert all(report.stat().st_size for report in reports)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.parametrize("path", sorted(FOLDER.glob("notebooks/*.py")), ids=lambda path: Path(path).stem)
def test_a_notebook_runs_and_draws(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPGRID_QUICK", "1")
    plt.switch_backend("agg")
    try:
        runpy.run_path(str(path), run_name="__main__")
        assert plt.get_fignums()
    finally:
        plt.close("all")
