"""`gpgrid denoise`: image files in, denoised files out."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from gpgrid_jax.cli.axes import check_axes
from gpgrid_jax.errors import InputError, require, settings_for

_DTYPES = ("auto", "same", "uint8", "int8", "uint16", "int16", "uint32", "int32", "float32", "float64")
_NAMES_LISTED = 20


def denoise(
    images: Annotated[
        list[Path],
        typer.Argument(help="Image files, or folders of them.", metavar="IMAGE...", readable=False),
    ],
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FILE_OR_DIR", help="Default: NAME.denoised.EXT beside each input."
        ),
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="group (the default), learned, group_best, patch, patch_fast, nl_means, gaussian, mean or "
            "median.",
        ),
    ] = None,
    weights: Annotated[
        Path | None,
        typer.Option(help="Use the method learned, with these from gpgrid train.", readable=False),
    ] = None,
    noise_std: Annotated[
        str | None,
        typer.Option(
            metavar="NUMBER_OR_FILE",
            help="White noise of this level in the file's units, or an image of each pixel's level. "
            "Default: estimate the noise.",
        ),
    ] = None,
    gain: Annotated[
        float | None, typer.Option(help="Photon noise: the value that one photon adds, in the file's units.")
    ] = None,
    baseline: Annotated[float | None, typer.Option(help="With --gain: the value without light.")] = None,
    read_noise: Annotated[
        float | None,
        typer.Option(help="With --gain: the standard deviation without light, in the file's units."),
    ] = None,
    noise_region: Annotated[
        str | None,
        typer.Option(metavar="TOP,LEFT,HEIGHT,WIDTH", help="Measure the noise in this flat rectangle."),
    ] = None,
    rician: Annotated[
        bool, typer.Option("--rician", help="The noise is Rician, as in magnitude MRI.")
    ] = False,
    strength: Annotated[float, typer.Option(help="Multiply the noise level by this.")] = 1.0,
    joint: Annotated[
        bool | None,
        typer.Option(
            "--joint/--separate",
            help="Denoise channels together or apart. Default: only a photograph's colours together.",
            show_default=False,
        ),
    ] = None,
    resolution: Annotated[
        float | None,
        typer.Option(help="Work at this share of the resolution, up to 1. Default: what the data holds."),
    ] = None,
    mask: Annotated[
        Path | None, typer.Option(help="An image that is not black where pixels are missing.", readable=False)
    ] = None,
    fill: Annotated[bool, typer.Option("--fill", help="Fill missing pixels in.")] = False,
    uncertainty: Annotated[
        bool,
        typer.Option("--uncertainty", help="Also write each pixel's standard deviation, as NAME.std.tif."),
    ] = False,
    figure: Annotated[
        bool,
        typer.Option("--figure", help="Also draw input, result and what was removed, as NAME.figure.png."),
    ] = False,
    channel_axis: Annotated[int | None, typer.Option(help="The axis of the channels in .npy files.")] = None,
    axes: Annotated[
        str | None,
        typer.Option(
            metavar="LETTERS",
            help="Such as zyx or tcyx: x, y, z and t are denoised together, c is channels, and other letters "
            "are separate images. Default: the file's own, with z and without t.",
        ),
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Denoise a Zarr store on this dask.distributed cluster."),
    ] = None,
    dtype: Annotated[
        str,
        typer.Option(
            metavar="TYPE",
            help="The output's values: auto (the input's type, or floats where rounding would lose part of "
            "the result), same, or a type such as uint16 or float32.",
        ),
    ] = "auto",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")] = False,
) -> None:
    """Denoise photographs, microscope images and stacks."""
    from gpgrid_jax.cli.denoise_files import denoise_files
    from gpgrid_jax.cli.denoise_request import Request
    from gpgrid_jax.cli.destinations import destinations, is_folder, skipped
    from gpgrid_jax.images.group.weights import load_network
    from gpgrid_jax.images.method import Method
    from gpgrid_jax.images.noise.model import NoiseModel
    from gpgrid_jax.images.presets import LEARNED, presets
    from gpgrid_jax.io.images import read_planes

    level = None if noise_std is None else _number_or_file(noise_std)
    number, noise_map = (None, level) if isinstance(level, Path) else (level, None)
    for name, value in (("--noise-std", number), ("--strength", strength), ("--read-noise", read_noise)):
        require(value is None or 0 <= value < math.inf, f"{name} must be zero or more, not {value}")
    require(gain is None or 0 < gain < math.inf, f"--gain must be positive, not {gain}")
    require(math.isfinite(baseline or 0), f"--baseline must be finite, not {baseline}")
    require(
        resolution is None or 0 < resolution <= 1,
        f"--resolution must be above 0 and at most 1, not {resolution}",
    )
    ways = {"--noise-std": noise_std, "--gain": gain, "--noise-region": noise_region}
    given = [name for name, value in ways.items() if value is not None]
    require(len(given) < 2, f"give {' or '.join(given[:2])}, not both")
    require(gain or (baseline, read_noise) == (None, None), "--baseline and --read-noise need --gain")
    require(axes is None or channel_axis is None, "give --axes or --channel-axis, not both")
    if axes is not None:
        check_axes(axes := axes.lower())
    require(dtype in _DTYPES, f"--dtype must be one of {', '.join(_DTYPES)}, not {dtype!r}")
    plan = destinations(
        images, output, uncertainty, figure, kept=[path for path in (mask, noise_map) if path]
    )
    require(
        not scheduler or all(item.streams for item in plan),
        "--scheduler needs a Zarr store as input and output",
    )
    require(
        weights is None or method in (None, "learned"), f"--weights is for --method learned, not {method}"
    )
    method = method or ("learned" if weights else "group")
    settings = (
        replace(LEARNED, network=load_network(weights)) if weights else settings_for(method, presets, Method)
    )
    require(settings.probabilistic or not uncertainty, f"--method {method} gives no error bars")
    noise = None if number is None else NoiseModel.white(number)
    if gain:
        noise = NoiseModel.poisson_gaussian(gain, baseline=baseline or 0, read_noise=read_noise or 0)
    request = Request(
        method=settings,
        method_name=f"{method} with {weights.name}" if weights else method,
        noise=noise,
        noise_map=read_planes(noise_map, channel_axis, axes) if noise_map else None,
        region=None if noise_region is None else _rectangle(noise_region),
        mask=(read_planes(mask, None, axes) != 0).any(-1, keepdims=True) if mask else None,
        joint=joint,
        options={"strength": strength, "resolution": resolution, "fill": fill, "rician": rician},
        channel_axis=channel_axis,
        axes=axes,
        scheduler=scheduler,
        dtype=dtype,
        overwrite=overwrite,
    )
    for folder in filter(is_folder, images):
        if names := [path.name for path in skipped(folder)]:
            listed = ", ".join(names[:_NAMES_LISTED]) + f" and {len(names) - _NAMES_LISTED} more" * (
                len(names) > _NAMES_LISTED
            )
            typer.echo(
                typer.format_filename(f"{folder}: skipped, as not in a format that is read: {listed}"),
                err=True,
            )
    failures = 0
    for job in denoise_files(plan, request):
        failures += bool(job.error)
        done = f"{job.item.source} -> {', '.join(map(str, job.item.outputs()))}: {job.report}"
        typer.echo(typer.format_filename(f"error: {job.error}" if job.error else done), err=bool(job.error))
    if failures:
        require(len(plan) == 1, f"{failures} of {len(plan)} files failed")
        raise typer.Exit(1)


def _number_or_file(text: str) -> float | Path:
    try:
        return float(text)
    except ValueError:
        require(Path(text).exists(), f"--noise-std must be a number such as 2.5, or a file, not {text!r}")
        return Path(text)


def _rectangle(text: str) -> tuple[int, int, int, int]:
    try:
        top, left, height, width = map(int, text.replace(",", " ").split())
    except ValueError:
        raise InputError(
            f"--noise-region must be TOP,LEFT,HEIGHT,WIDTH in whole pixels, not {text!r}"
        ) from None
    return top, left, height, width
