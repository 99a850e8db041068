"""`gpgrid train`: clean images in, weights for the preset `learned` out."""

import math
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from gpgrid_jax.errors import concerning, require
from gpgrid_jax.runtime import say

_SMALLEST_SIDE, _MOST_VALUES = 32, 500_000_000
_HELD_OUT_EVERY, _SAVE_EVERY_SECONDS = 20, 30


def train(
    images: Annotated[
        list[Path],
        typer.Argument(help="Clean images, or folders of them.", metavar="IMAGE...", readable=False),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.npz", readable=False)],
    steps: Annotated[int, typer.Option(help="How long to train.")] = 1000,
    noise_std: Annotated[
        float | None,
        typer.Option(
            help="The noise to expect, in the files' units. Default: 3 to 30% of each image's range."
        ),
    ] = None,
    weights: Annotated[
        Path | None, typer.Option(help="Fine-tune these weights. Default: the shipped ones.", readable=False)
    ] = None,
    from_scratch: Annotated[bool, typer.Option("--from-scratch", help="Start from random weights.")] = False,
    width: Annotated[
        int | None, typer.Option(help="With --from-scratch: the first layer's channels. Default: 48.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Of the crops, the noise and random weights.")] = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")] = False,
) -> None:
    """Fine-tune the preset `learned` on clean images, or train it anew. A stopped run resumes."""
    from gpgrid_jax.execution.progress import progress_bar
    from gpgrid_jax.images.group.network import WIDTHS, untrained_network
    from gpgrid_jax.images.group.training import Training
    from gpgrid_jax.images.group.weights import load_network
    from gpgrid_jax.images.presets import LEARNED
    from gpgrid_jax.io.atomic import refuse_clashes, refuse_existing
    from gpgrid_jax.io.checkpoints import Checkpoint
    from gpgrid_jax.io.designs import save_network

    require(0 < steps <= 10**9, f"--steps must be from 1 to 1,000,000,000, not {steps}")
    require(seed >= 0, f"--seed must be zero or more, not {seed}")
    require(noise_std is None or 0 < noise_std < math.inf, f"--noise-std must be positive, not {noise_std}")
    require(weights is None or not from_scratch, "give --weights or --from-scratch, not both")
    require(width is None or from_scratch, "--width needs --from-scratch")
    require(width is None or 3 <= width <= 256, f"--width must be from 3 to 256, not {width}")
    require(output.suffix.lower() == ".npz", f"{output}: the name must end in .npz")
    refuse_existing(output, overwrite)
    refuse_clashes([(output, output)], [*images, *filter(None, [weights])])
    widths = tuple(each * (width or WIDTHS[0]) // WIDTHS[0] for each in WIDTHS)
    first = untrained_network(widths, seed) if from_scratch else load_network(weights or "learned")
    training = Training.for_device(LEARNED.passes, steps, from_scratch, seed)
    used, held_out = _clean_images(images, training.side, noise_std)

    checkpoint = Checkpoint.beside(output, (repr(training), first, used))
    progress = checkpoint.load(training.start(first))
    if progress.rounds_done:
        say(f"{output}: resuming after {progress.rounds_done * training.steps_a_round} steps")
    with progress_bar(output.name) as report:
        saved = time.monotonic()
        try:
            for progress in training.run(progress, used):  # noqa: B020
                if report:
                    report(int(progress.rounds_done), training.rounds)
                if time.monotonic() > saved + _SAVE_EVERY_SECONDS:
                    checkpoint.save(progress)
                    saved = time.monotonic()
        finally:
            checkpoint.save(progress)
    save_network(output, progress.network, overwrite)
    checkpoint.path.unlink()
    before, after = training.gains([first, progress.network], held_out or used)
    where = "held-out images" if held_out else "the training image"
    say(f"{output}: on {where}, the network adds {after:.3f} dB to the GP; at the start, {before:.3f}")


def _clean_images(sources: list[Path], side: int, noise_std: float | None) -> tuple[list[Any], list[Any]]:
    """Planes to train on, and those of every twentieth file, or plane if there is one file, to judge by."""
    import numpy as np

    from gpgrid_jax.execution.threads import parallel_map
    from gpgrid_jax.images.group.examples import rescaled
    from gpgrid_jax.io.images import images_in, read_image
    from gpgrid_jax.io.stores import is_store

    files, values = [], 0
    for source in sources:
        for path in images_in(source) if source.is_dir() and not is_store(source) else [source]:
            picture = read_image(path).pictures[0]
            planes, missing = picture.planes(), picture.missing()
            values += planes.size
            with concerning(path):
                require(
                    values <= _MOST_VALUES, f"brings the images over the limit of {_MOST_VALUES:,} values"
                )
                require(
                    min(planes.shape[-3:-1]) >= _SMALLEST_SIDE, f"has a side under {_SMALLEST_SIDE} pixels"
                )
                require(np.isfinite(planes).all() and not np.any(missing), "has missing pixels")
            if picture.colour != "RGB":
                planes = np.moveaxis(planes, -1, 0)[..., None]
            files.append(list(planes.reshape(-1, *planes.shape[-3:])))
    units = files if files[1:] else [[plane] for plane in files[0]]
    used: list[Any] = []
    held_out: list[Any] = []
    copies = parallel_map(lambda unit: [c for plane in unit for c in rescaled(plane, side, noise_std)], units)
    for number, unit in enumerate(copies):
        (held_out if number % _HELD_OUT_EVERY == 1 else used).extend(unit)
    return used, held_out
