"""Writes the files beside it with Zeiss's own library, pylibCZIrw 6, which needs Python 3.13 or earlier."""

from pathlib import Path

import numpy as np
from pylibCZIrw import czi

FOLDER = Path(__file__).parent
VALUES = np.arange(480, dtype=np.uint16).reshape(2, 2, 10, 12)


def created(name):
    return czi.create_czi(str(FOLDER / f"{name}.czi"), exist_ok=True)


with created("scenes") as file:
    for scene, z, c in np.ndindex(2, 2, 2):
        file.write(VALUES[z, c, ..., None] + scene, (50 * scene, 0), {"Z": z, "C": c}, scene=scene)
    file.write_metadata("a", {0: "DAPI", 1: "Aktin-µ"}, 2e-7, 2e-7, 1e-6)
with created("colour_mosaic") as file:
    blue_first = np.arange(240, dtype=np.uint8).reshape(8, 10, 3)[..., ::-1]
    for left in (0, 5):
        file.write(blue_first[:, left : left + 5].copy(), (left - 3, 7), compression_options="zstd1:")
    file.write_metadata()
for name, far in {"far_tile": {"location": (90_000, 90_000)}, "far_plane": {"plane": {"Z": 10**8}}}.items():
    with created(name) as file:
        for place in ({}, far):
            file.write(np.ones((2, 2, 1), np.uint16), **place)
