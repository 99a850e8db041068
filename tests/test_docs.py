"""The manual's examples run, top to bottom, in an empty folder. Blocks marked `text` are not examples."""

import os
import re
import subprocess
import sys
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest
import tifffile

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(python|bash)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def write_the_files_that_the_readme_names():
    random = np.random.default_rng(0)
    imageio.imwrite("photo.jpg", random.integers(90, 110, (40, 40), np.uint8))
    tifffile.imwrite("stack.ome.tif", random.poisson(50, (2, 40, 40)).astype(np.uint16))
    Path("slides").mkdir()
    header = "ATF\t1.0\n1\t6\nType=GenePix Results 3\nBlock\tColumn\tRow\tID\tF635 Median\tF532 Median\n"
    spots = (
        f"1\t{column + 1}\t{row + 1}\tp{row}_{column}\t{random.poisson(900)}\t{random.poisson(700)}\n"
        for row, column in np.ndindex(20, 20)
    )
    Path("slides/a.gpr").write_text(header + "".join(spots))


EXAMPLES = [
    pytest.param(
        page, id=page.stem, marks=[pytest.mark.slow] * (page.stem not in ("README", "api", "files", "images"))
    )
    for page in PAGES
    if BLOCK.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    if page.stem == "README":
        write_the_files_that_the_readme_names()
    namespace = {"__name__": "__main__"}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        else:
            done = subprocess.run(["bash", "-ec", code], capture_output=True, text=True, timeout=300)
            assert done.returncode == 0, f"{code}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
