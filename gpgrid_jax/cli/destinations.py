"""Which files `gpgrid denoise` reads, and where each result goes."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from gpgrid_jax.errors import require
from gpgrid_jax.io.atomic import refuse_clashes
from gpgrid_jax.io.images import SUFFIXES, images_in

_MARK, _ERRORS, _FIGURE = ".denoised", ".std", ".figure"


@dataclass(frozen=True)
class Destination:
    """An input and its outputs: the image, and the error bars and figure if wanted."""

    source: Path
    image: Path
    errors: Path | None
    figure: Path | None

    def outputs(self) -> list[Path]:
        return [path for path in (self.image, self.errors, self.figure) if path]


def destinations(
    inputs: list[Path], output: str | None, errors: bool, figure: bool, kept: list[Path]
) -> list[Destination]:
    """Refuses any plan that would write one file twice, or write over an input or a file to be `kept`."""
    listed = [path for given in inputs for path in (_fresh_images(given) if given.is_dir() else [given])]
    sources = list({path.absolute(): path for path in listed}.values())
    if output is not None and _names_a_file(output):
        require(len(sources) == 1, f"{output}: {len(sources)} images need a folder to go to, not one file")
        images = [Path(output)]
    else:
        folder = None if output is None else Path(output)
        require(not (folder and folder.is_file()), f"{output}: is a file, not a folder")
        images = [_image_in(folder, source) for source in sources]
    # a.jpg and a.tif keep their suffixes in the names of their other outputs.
    stems = Counter(image.with_suffix("") for image in images)
    plan = []
    for source, image in zip(sources, images, strict=True):
        stem = image if stems[image.with_suffix("")] > 1 else image.with_suffix("")
        kind = ".npy" if image.suffix.lower() == ".npy" else ".tif"
        plan.append(
            Destination(
                source,
                image,
                Path(f"{stem}{_ERRORS}{kind}") if errors else None,
                Path(f"{stem}{_FIGURE}.png") if figure else None,
            )
        )
    refuse_clashes(((item.source, path) for item in plan for path in item.outputs()), [*sources, *kept])
    return plan


def _fresh_images(folder: Path) -> list[Path]:
    """A folder's images, without the results that an earlier run put beside them."""
    paths = images_in(folder)
    results = {_image_in(None, path) for path in paths}
    results |= {path.with_suffix("") for path in results}
    return [
        path
        for path in paths
        if path not in results
        and not (
            Path(path.stem).suffix in (_ERRORS, _FIGURE) and path.with_suffix("").with_suffix("") in results
        )
    ]


def _names_a_file(output: str) -> bool:
    """`out.png` is a file; `out`, `out.v2/` and any folder that exists are folders."""
    return (
        Path(output).suffix[1:].isalpha() and not output.endswith(("/", os.sep)) and not Path(output).is_dir()
    )


def _image_in(folder: Path | None, source: Path) -> Path:
    """The input's name in another folder, or a marked one beside it. An unknown suffix gains TIFF's."""
    name = source.name if source.suffix.lower() in SUFFIXES else f"{source.name}.tif"
    if folder is not None and folder.resolve() != source.parent.resolve():
        return folder / name
    # Readers know OME-TIFF by its double suffix.
    cut = name.lower().rfind(".ome.tif") if ".ome.tif" in name.lower() else name.rfind(".")
    return source.parent / f"{name[:cut]}{_MARK}{name[cut:]}"
