"""Entry point of `gpgrid`."""

import typer

from gpgrid_jax.cli.demo import demo
from gpgrid_jax.cli.denoise import denoise
from gpgrid_jax.cli.detrend import detrend
from gpgrid_jax.cli.edges import edges
from gpgrid_jax.cli.smooth import smooth
from gpgrid_jax.cli.train import train
from gpgrid_jax.runtime import run_command

app = typer.Typer(
    help="Gaussian-process denoising of images, microarrays and gene expression.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo)
app.command()(denoise)
app.command()(train)
app.command()(detrend)
app.command()(smooth)
app.command()(edges)


def main() -> None:
    run_command(app)
