"""Volumes beside bm4d, and stores larger than memory, made from the BrainWeb phantom."""

import math
import os
import tempfile
from functools import partial

import numpy as np

from benchmarks.harness import Case, command
from experiments._scoring import noisy_pairs, psnr

LEVEL = 25
CHUNK = 64, 128, 128
BLACK = 200  # keeps the noise of unsigned values unclipped


def brain(data, repeats=1):
    clean = np.load(data / "volumes/brainweb.npz")["clean"][60:124, 40:136, 20:116].astype(np.float32)
    ((noisy, clean),) = noisy_pairs([np.tile(clean, (repeats, 1, 1))], LEVEL)
    return noisy, lambda volume: f"{psnr(volume, clean):.2f} dB"


def ours(data, method, repeats=1):
    from gpgrid_jax import denoise

    noisy, score = brain(data, repeats)
    return lambda: denoise(noisy, method, LEVEL, axes="zyx").denoised, score


def with_bm4d(data):
    import bm4d

    noisy, score = brain(data)
    return partial(bm4d.bm4d, noisy, LEVEL), score


def stored(data, shape):
    """The whole command on an OME-Zarr of mirrored brains, each chunk with noise of its own."""
    import zarr

    folder = tempfile.TemporaryDirectory()
    tile = np.load(data / "volumes/brainweb.npz")["clean"][26:154, 44:172, 26:154] + np.float32(BLACK)
    lines = [np.pad(np.arange(128), (0, max(side - 128, 0)), "symmetric")[:side] for side in shape]

    def chunks():
        for index in np.ndindex(*np.floor_divide(shape, CHUNK)):
            place = tuple(slice(n * side, (n + 1) * side) for n, side in zip(index, CHUNK, strict=True))
            yield place, tile[np.ix_(*(line[part] for line, part in zip(lines, place, strict=True)))]

    axes = [{"name": name, "type": "space"} for name in "zyx"]
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 1]}]}
    attributes = {"multiscales": [{"version": "0.4", "axes": axes, "datasets": [level]}]}
    group = zarr.create_group(f"{folder.name}/in.ome.zarr", zarr_format=2, attributes=attributes)
    voxels = group.create_array("0", shape=shape, dtype="uint16", chunks=CHUNK)
    random = np.random.default_rng(0)
    for place, clean in chunks():
        voxels[place] = np.rint(clean + LEVEL * random.standard_normal(CHUNK, np.float32))

    def run():
        start = os.times()
        command(folder, "gpgrid", "denoise", "in.ome.zarr", "-o", "out.ome.zarr", "--overwrite")
        end = os.times()
        return end.children_user + end.children_system - start.children_user - start.children_system

    def score(seconds):
        result = zarr.open_array(f"{folder.name}/out.ome.zarr/0", mode="r")
        error = np.mean([np.mean(np.square(result[place] - clean)) for place, clean in chunks()])
        each = seconds / math.prod(shape) * 1e6
        return f"{10 * np.log10(255**2 / error):.2f} dB, {each:.2f} µs of processor time a voxel"

    return run, score


def cases(data):
    yield Case("64 x 96 x 96", "bm4d", partial(with_bm4d, data), peer=True, repeats=0)
    yield Case("64 x 96 x 96", "group", partial(ours, data, "group"))
    yield Case("64 x 96 x 96", "group_best", partial(ours, data, "group_best"), repeats=1)
    yield Case("640 x 96 x 96", "group", partial(ours, data, "group", 10), repeats=1)
    yield Case("small store, 4 million", "gpgrid denoise", partial(stored, data, (64, 256, 256)), repeats=1)
    huge = partial(stored, data, (1024, 1024, 1024))
    yield Case("huge store, 1,074 million", "gpgrid denoise", huge, repeats=0, on_request=True)
