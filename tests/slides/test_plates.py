"""Plates: layouts are never flattened, artefacts still go, and hits keep their values."""

import re

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import gpgrid_jax as gg
from experiments._plates import ARTEFACTS, LAYOUTS, artefact, layout, wells
from gpgrid_jax.cli.main import app
from gpgrid_jax.io.slides.read import read_slide_file
from gpgrid_jax.io.slides.scales import choose_scales
from gpgrid_jax.slides.plates import _basis, inverse_roots

SHAPE = (16, 24)
ROWS, COLUMNS = np.indices(SHAPE)
NAMES = [f"{chr(65 + row)}{column + 1:02}" for row, column in np.ndindex(SHAPE)]


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def detrend(tmp_path):
    """Run the command on some plates, and give the corrected ones."""

    def run(plates, *options):
        plates = np.reshape(plates, (-1, *SHAPE))
        tables = [
            pd.DataFrame({"Plate": f"p{n}", "Well": NAMES, "value": p.ravel()}) for n, p in enumerate(plates)
        ]
        pd.concat(tables).to_csv(tmp_path / "in.csv", index=False)
        line = ["detrend", tmp_path / "in.csv", "-o", tmp_path, "--overwrite", *options]
        CliRunner().invoke(app, list(map(str, line)), catch_exceptions=False)
        return pd.read_csv(tmp_path / "in.tsv", sep="\t").corrected.to_numpy().reshape(plates.shape).squeeze()

    return run


@pytest.mark.parametrize("shape", [(8, 12), SHAPE])
@pytest.mark.parametrize("kind", LAYOUTS)
def test_a_layout_is_refused(random, kind, shape):
    plate = 10 + layout(kind, shape, random) + wells(shape, random, 0.07)
    for method in ("multiscale", "median"):
        with pytest.raises(gg.InputError, match=r"by design.*reference.*random_layout"):
            gg.detrend(plate, method)


@pytest.mark.parametrize("shape", [(8, 12), SHAPE])
@pytest.mark.parametrize("kind", ARTEFACTS)
def test_a_twofold_artefact_is_removed(random, kind, shape):
    added = artefact(kind, shape, random)
    assert np.std(gg.detrend(10 + added + wells(shape, random)).spatial - added) < 0.5 * added.std()


def test_plates_are_solved_together_as_they_are_alone(random):
    plates = np.array([artefact(kind, SHAPE, random) + wells(SHAPE, random) for kind in ARTEFACTS[:3]])
    plates[1, :, :2] = np.nan
    together = gg.detrend(plates, gg.Multiscale(together=False))
    for plate, spatial, std in zip(plates, together.spatial, together.spatial_std, strict=True):
        alone = gg.detrend(plate)
        np.testing.assert_allclose([spatial, std], [alone.spatial, alone.spatial_std], atol=1e-8)


@pytest.mark.parametrize("shape", [(8, 12), (16, 22), (32, 48), (1, 24)])
def test_the_separable_sums_give_the_dense_covariance(random, shape):
    basis = _basis(shape, gg.Multiscale().scales)
    weights, ridge = random.uniform(0, 2, (2, len(basis.terms))), np.eye(basis.terms.shape[1])
    root = inverse_roots(basis.gram(weights) + ridge)
    dense = np.linalg.inv((basis.terms.T * weights[:, None]) @ basis.terms + ridge)
    np.testing.assert_allclose(root @ root.mT, dense, atol=1e-10)


def test_error_bars_cover_a_plates_artefact(random):
    added = np.array([artefact(kind, SHAPE, random) for kind in ARTEFACTS])
    result = gg.detrend(added + [wells(SHAPE, random) for _ in added], gg.Multiscale(together=False))
    error = result.spatial - added + added.mean((1, 2), keepdims=True)
    assert 0.85 < np.mean(np.abs(error) < 2 * result.spatial_std) < 0.999


@pytest.mark.parametrize(
    "scale", [lambda v: 1000 * v, lambda v: 100 * (1 - v)], ids=["counts", "percent inhibition"]
)
def test_the_command_refuses_unless_the_layout_is_random(detrend, random, scale):
    plate = scale(2 ** layout("dose series", SHAPE, random) + random.normal(0, 0.01, SHAPE))
    with pytest.raises(gg.InputError, match=r"in\.csv: .*--reference or --plate-map.*--random-layout"):
        detrend(plate)
    assert detrend(plate, "--random-layout").std() < 0.6 * plate.std()


@pytest.mark.parametrize("kind", ["dose series", "half empty"])
def test_a_shared_layout_is_kept_when_asked(detrend, random, kind):
    curve = layout(kind, SHAPE, random)
    plates = 2 ** np.array([10 + curve + wells(SHAPE, random, hits=0) for _ in range(3)])
    np.testing.assert_allclose(detrend(plates, "--keep-shared"), plates, rtol=0.08)


def test_references_give_the_artefact_and_spare_the_doses(random):
    vehicle, added = random.random(SHAPE) < 0.15, 0.7 * artefact("decay", SHAPE, random)
    lines = np.where(ROWS < 8, 1, 2)
    plate = 10 + 3 * lines + added + wells(SHAPE, random) + layout("dose series", SHAPE, random) * ~vehicle
    result = gg.detrend(plate, reference=vehicle * lines)
    error = result.spatial - added
    assert error.std() < 0.3 * added.std()
    assert np.mean(np.abs(error - error[vehicle].mean()) < 2.5 * result.spatial_std) > 0.85
    mixed = gg.detrend(plate, reference=vehicle)
    assert mixed.unlike_references.all() and not mixed.spatial.any()


@pytest.mark.parametrize("form", ["list", "table", "name", "grid"])
def test_a_map_names_the_references_and_the_report_shows_z_prime(detrend, random, tmp_path, form):
    held = np.select([np.isin(COLUMNS, [1, 22]), COLUMNS == 2], ["DMSO", "positive control"], "drug")
    truth = np.select([held == "DMSO", held == "drug"], [0, layout("dose series", SHAPE, random)], -3)
    plate = 2 ** (10 + truth + 0.05 * ROWS + wells(SHAPE, random, 0.03, hits=0))
    if form == "grid":
        pd.DataFrame(held, [name[0] for name in NAMES[::24]], range(1, 25)).to_csv(tmp_path / "map.csv")
    else:
        held = np.where(held == "DMSO", "medium only", held) if form == "name" else held
        pd.DataFrame({"Well": NAMES, "Holds": held.ravel(), "Solvent": "DMSO"}).to_csv(
            tmp_path / "map.csv", index=False
        )
    options = {
        "list": ["--reference", "2,A23:P23", "--controls", "3"],
        "name": ["--reference", "Medium only"],
    }
    mapped = [] if form == "list" else ["--plate-map", tmp_path / "map.csv"]
    assert np.std(np.log2(detrend(plate, *mapped, *options.get(form, []))) - truth) < 0.05
    report = (tmp_path / "report.html").read_text("utf-8")
    before, after = map(float, re.findall(r"(\S+) → (\S+)\s*</td>", report.replace("<td>", " "))[-1])
    assert before < 0.5 < 0.85 < after
    assert "wells" in report and not re.search(r"[ >](slide|spot)", report, re.IGNORECASE)


def test_each_plate_has_its_own_map(detrend, random, tmp_path):
    vehicle = np.array([COLUMNS == 4, COLUMNS == 15])
    maps = [
        pd.DataFrame({"Plate": f"P{n}", "Well": NAMES, "Drug": np.where(v, "vehicle", "x").ravel()})
        for n, v in enumerate(vehicle)
    ]
    pd.concat(maps).to_csv(tmp_path / "map.csv", index=False)
    detrend(2 ** random.normal(10, 0.1, (2, *SHAPE)), "--plate-map", tmp_path / "map.csv")
    assert (
        pd.read_csv(tmp_path / "in.tsv", sep="\t").flag == "reference"
    ).tolist() == vehicle.ravel().tolist()
    with pytest.raises(gg.InputError, match="has no plate 'p2'"):
        detrend(2 ** random.normal(10, 0.1, (3, *SHAPE)), "--plate-map", tmp_path / "map.csv")


@pytest.mark.parametrize("unit", [0.01, 1, 1000])
def test_hits_keep_their_values_on_either_scale(detrend, random, unit):
    hits, edge = random.random(SHAPE) < 0.04, artefact("decay", SHAPE, random)
    inhibition = 80 * hits + random.normal(0, 3, SHAPE)
    found = detrend(unit * (inhibition + 20 * (edge - edge.mean()))) / unit
    np.testing.assert_allclose(found[hits], inhibition[hits], atol=6)
    absorbance = np.where(hits, 0.05, 1) * 2 ** random.normal(0, 0.07, SHAPE)
    found = detrend(unit * absorbance * 2 ** (0.6 * (edge - edge.mean()))) / unit
    np.testing.assert_allclose(found[hits], absorbance[hits], rtol=0.15)


def test_logarithms_are_not_logged_again(detrend, tmp_path):
    plates = gg.slides.artificial_slides(30, SHAPE)
    plates[0] += 0.04 * COLUMNS
    detrend(plates)
    trend = pd.read_csv(tmp_path / "in.tsv", sep="\t").trend[:384]
    assert np.polyfit(COLUMNS.ravel(), trend, 1)[0] == pytest.approx(0.04, rel=0.15)


def test_real_dose_responses_are_refused_or_kept(shared, tmp_path):
    line = ["detrend", str(shared / "plates/dose_response.csv"), "-o", str(tmp_path)]
    for options in ([], ["--keep-shared"]):
        assert "by design" in str(CliRunner().invoke(app, line + options).exception)
    CliRunner().invoke(
        app, [*line, "--plate-map", str(shared / "plates/dose_response_map.csv")], catch_exceptions=False
    )
    out = pd.read_csv(tmp_path / "dose_response.tsv", sep="\t")
    assert (out.flag == "reference").sum() == 6 * 16
    np.testing.assert_allclose(out.corrected_ReadoutValue, out.ReadoutValue, rtol=0.05)


def test_real_luminescence_is_logged(shared):
    files = list(map(read_slide_file, (shared / "slides/kcviab_plates/raw").iterdir()))
    choose_scales(files)
    assert all(file.channels[0].linear.all() for file in files)


def test_real_screening_plates_are_all_corrected(shared):
    data = np.load(shared / "slides/kcviab_plates/tidy.npz")
    result = gg.detrend(data["log2"], gg.Multiscale(together=False), exclude=data["is_control"])
    differences = np.diff(result.corrected[data["replicate_pairs"]], axis=1)[:, 0, ~data["is_control"]]
    assert differences.std(1).mean() < 0.074
