"""The group GP's PSNR on the standard sets, with the noise level known. Takes about ten minutes."""

import pandas as pd

from experiments._scoring import load_images, mean_psnr

LEVELS, SEEDS = (15, 25, 50), (0, 1, 2)
ROWS = [
    ("group", "set12", LEVELS, SEEDS),
    ("group", "kodak24", (25,), (0,)),
    ("learned", "set12", LEVELS, (0,)),
    ("learned", "kodak24", (25,), (0,)),
    ("group_best", "set12", LEVELS, (0,)),
]


def run(study):
    for method, name, levels, seeds in ROWS[:1] if study.quick else ROWS:
        scores = {level: [mean_psnr(load_images(study, name), method, level, seeds)] for level in levels}
        study.table(f"{method}_{name}", pd.DataFrame(scores), 3)
