"""Every smoother from a panel of genes to ten cohorts, beside PyGSP and scikit-learn at equal accuracy."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from benchmarks._sweeps import sweep_case
from benchmarks.harness import Case, command
from gpgrid_jax import networks

SIZES = {"panel": (300, 20), "genome": (20_000, 500), "ten genomes": (20_000, 5000)}
NOISE_STD = 0.5
CHECKED = 4
# The share of the clusters on which scikit-learn is timed.
SVR_SHARE = 4 / 313
FILTERS = {
    "diffusion": (networks.Diffusion(beta=1, standardise=False), lambda x: np.exp(-x)),
    "spectral": (networks.Spectral(standardise=False), lambda x: special.erfc((x - 1) / 0.2) / 2),
    "kernel_regression": (networks.KernelRegression(standardise=False), lambda x: 1 / (1 + 0.2 * np.exp(x))),
}
SCRIPT = """
import numpy as np, pandas as pd, pygsp
from scipy import sparse
table, edges = pd.read_csv("in.tsv", sep="\\t", index_col=0), pd.read_csv("edges.tsv", sep="\\t")
ends = tuple(table.index.get_indexer(edges[end]) for end in edges)
links = sparse.csr_array((np.ones(len(edges)), ends), (len(table),) * 2)
graph = pygsp.graphs.Graph(links + links.T, lap_type="normalized")
graph.estimate_lmax()
mean, std = table.to_numpy().mean(1)[:, None], table.to_numpy().std(1)[:, None]
heat = pygsp.filters.Filter(graph, lambda x: np.exp(-0.5 * x))
smooth = heat.filter((table.to_numpy() - mean) / std, order=6) * std + mean
pd.DataFrame(smooth, table.index, table.columns).to_csv("out.tsv", sep="\\t")
"""


def cohort(size):
    """Clean and noisy expression, on a network with hubs, 7.5 links a gene and no gene alone."""
    (genes, samples), random = SIZES[size], np.random.default_rng(0)
    clean, links = networks.simulate(genes, samples).expression, genes * 15 // 2
    popularity = random.permutation(np.arange(1, genes + 1) ** -0.6)
    pairs = np.column_stack(
        [np.arange(2 * links) % genes, random.choice(genes, 2 * links, p=popularity / popularity.sum())]
    )
    pairs = pd.DataFrame(np.sort(pairs[pairs[:, 0] != pairs[:, 1]])).drop_duplicates()[:links]
    edges = pd.DataFrame(clean.index.to_numpy()[pairs], columns=["source", "target"])
    return clean, clean + NOISE_STD * random.normal(size=clean.shape), edges


def noise_left(result, clean):
    return f"error {np.square(result - clean).to_numpy().mean() / NOISE_STD**2:.2f} of the noise"


def filtering(name, side):
    """PyGSP runs on a graph that is ready, at the lowest order that comes within three times our error."""
    import pygsp

    (_, noisy, edges), (method, response) = cohort("genome"), FILTERS[name]
    noisy -= noisy.mean()
    adjacency, values = networks.build_graph(noisy.index, edges).adjacency, np.ascontiguousarray(noisy)
    graph = pygsp.graphs.Graph(adjacency, lap_type="normalized")
    graph.estimate_lmax()
    theirs = pygsp.filters.Filter(graph, response).filter
    exact = theirs(values[:, :CHECKED], order=100)

    def error(result):
        return np.linalg.norm(np.asarray(result)[:, :CHECKED] - exact) / np.linalg.norm(exact)

    def ours(columns=values):
        return networks.apply_filter(networks.laplacian(adjacency), response, columns)

    allowed = 3 * error(ours(values[:, :CHECKED]))
    order = next(n for n in range(2, 100) if error(theirs(values[:, :CHECKED], order=n)) <= allowed)
    runs = {
        "apply_filter": ours,
        "smooth": partial(networks.smooth, noisy, edges, method),
        "PyGSP": partial(theirs, values, order=order),
    }
    return runs[side], lambda result: f"relative error {error(result):.0e}"


def scikit_learn_svr():
    """Kernels by SciPy and one SVR per cluster and sample; the clustering is left out."""
    from scipy.sparse.linalg import expm_multiply
    from sklearn.svm import SVR

    _, noisy, edges = cohort("genome")
    laplacian = networks.laplacian(networks.build_graph(noisy.index, edges).adjacency).matrix

    def run():
        for genes in np.arange(4 * 64).reshape(4, 64):
            kernel = expm_multiply(-laplacian, np.equal.outer(range(len(noisy)), genes) * 1.0)[genes]
            for sample in noisy.to_numpy()[genes].T:
                SVR(kernel="precomputed").fit(kernel, sample).predict(kernel)

    return run, lambda _: ""


def smoothing(size, method):
    clean, noisy, edges = cohort(size)
    return partial(networks.smooth, noisy, edges, method, NOISE_STD), partial(noise_left, clean=clean)


def on_files(size, method):
    folder, (clean, noisy, edges) = tempfile.TemporaryDirectory(), cohort(size)
    with Path(folder.name, "in.tsv").open("w") as file:
        file.write("\t".join(["gene", *noisy]) + "\n")
        row = "%s" + "\t%.3f" * noisy.shape[1] + "\n"
        file.writelines(row % cells for cells in noisy.itertuples())
    edges.to_csv(Path(folder.name, "edges.tsv"), sep="\t", index=False)
    options = f"--network edges.tsv -o out.tsv --overwrite --noise-std {NOISE_STD} --method {method}"
    line = ["gpgrid", "smooth", "in.tsv", *options.split()] if method else [sys.executable, "-c", SCRIPT]
    return partial(command, folder, *line), lambda _: noise_left(
        pd.read_csv(Path(folder.name, "out.tsv"), sep="\t", index_col=0), clean
    )


def cases(data):
    for name in FILTERS:
        for side in ("apply_filter", "smooth", "PyGSP"):
            yield Case(f"filter: {name}", side, partial(filtering, name, side), side == "PyGSP", repeats=1)
    for size in SIZES:
        for method in networks.PRESETS:
            job = f"library, {size}: {method}"
            yield Case(job, method, partial(smoothing, size, method), repeats=int(size != "ten genomes"))
            if (size, method) == ("genome", "svr"):
                yield Case(job, "SciPy + scikit-learn", scikit_learn_svr, True, repeats=1, share=SVR_SHARE)
    for size in ("panel", "genome"):
        job = f"command, {size}"
        for method in ("gp", "diffusion"):
            yield Case(job, f"gpgrid smooth, {method}", partial(on_files, size, method), repeats=1)
        yield Case(
            job, "pandas + PyGSP, diffusion", partial(on_files, size, None), True, int(size == "panel")
        )
    yield sweep_case("task=smooth", "method=gp,diffusion,svr")
    yield sweep_case("task=prognosis", "method=raw,cluster_average,svr")
