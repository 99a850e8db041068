import pytest

from gpgrid_jax import InputError, networks
from gpgrid_jax.sweep import run_sweep

SMALL = ("data.genes=120", "data.samples=30")


def test_larger_clusters_trade_variance_for_bias(tmp_path):
    table = run_sweep(
        "task=smooth", "method=cluster_average", "method.clusters=2,20,120", *SMALL, folder=tmp_path
    )
    assert table.squared_bias.is_monotonic_decreasing and table.variance.is_monotonic_increasing
    assert table.mse.iloc[-1] == pytest.approx(1, abs=0.1)


def test_gene_tasks_read_files(tmp_path):
    expression, edges, labels = networks.simulate(120, 100)
    for name, table in {"path": expression, "network": edges, "labels": labels.rename("sick")}.items():
        table.to_csv(tmp_path / f"{name}.csv")
    data = [f"data.{name}='{tmp_path / name}.csv'" for name in ("path", "network", "labels")]
    table = run_sweep("task=prognosis", "method=raw", "shuffle=nothing,labels", *data, folder=tmp_path / "a")
    assert table.auroc[0] > 0.75 > table.auroc[1]
    assert (
        run_sweep("task=copula", "data=genes", "repeats=1", *data, folder=tmp_path / "b").accuracy[0] > 0.65
    )


def test_an_empty_sample_does_not_rule_every_gene_out(tmp_path):
    expression, edges, _ = networks.simulate(120, 30)
    expression.assign(failed=None).to_csv(tmp_path / "in.csv")
    edges.to_csv(tmp_path / "edges.csv")
    data = f"data.path='{tmp_path}/in.csv'", f"data.network='{tmp_path}/edges.csv'"
    assert (
        run_sweep("task=smooth", "method=diffusion", "noise_std=2", *data, folder=tmp_path / "a").mse[0] < 1
    )


def test_more_edges_give_a_better_image_and_more_terms_better_moments(tmp_path):
    images = run_sweep(
        "task=edges", "data.crop=48", "data.limit=1", "per_pixel=0.05,1", folder=tmp_path / "a"
    )
    assert images.psnr[1] > images.psnr[0] + 5
    errors = (
        run_sweep("task=moments", "order=4,10", folder=tmp_path / "b").groupby("order").relative_error.max()
    )
    assert errors[10] < 1e-4 < errors[4]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("task=prognosis method=gp", "noise level"),
        ("task=prognosis shuffle=genes", "shuffle must be"),
        ("task=smooth data.path=x.csv", "needs data.network"),
        ("task=copula data.bayes=0.2", "data.bayes"),
    ],
)
def test_bad_settings_stop_the_sweep(tmp_path, overrides, message):
    with pytest.raises(InputError, match=message):
        run_sweep(*overrides.split(), folder=tmp_path)
