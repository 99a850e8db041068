"""What `gpgrid denoise` was asked for, and what that means for one picture."""

from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

import numpy as np
from jaxtyping import Shaped

from gpgrid_jax.cli.axes import fit, letters_for, letters_of_planes, sideways
from gpgrid_jax.errors import require
from gpgrid_jax.execution.progress import Report
from gpgrid_jax.images.api import denoise
from gpgrid_jax.images.method import Method
from gpgrid_jax.images.noise.estimate import estimate_noise
from gpgrid_jax.images.noise.model import NoiseModel
from gpgrid_jax.images.result import Denoised
from gpgrid_jax.io.picture import Picture


@dataclass(frozen=True)
class Request:
    """The command's options, checked and loaded. The mask and the map of the noise have channels last."""

    method: Method
    method_name: str
    noise: NoiseModel | None
    noise_map: np.ndarray | None
    region: tuple[int, int, int, int] | None
    mask: np.ndarray | None
    joint: bool | None
    options: dict[str, Any]  # those that `denoise` takes as they are
    channel_axis: int | None
    axes: str | None
    scheduler: str | None
    dtype: str
    overwrite: bool

    @property
    def fill(self) -> bool:
        return self.options["fill"]

    def history(self, noise: NoiseModel) -> str:
        """The line that an output keeps of how it was made."""
        return f"Denoised by gpgrid {version('gpgrid-jax')}, method {self.method_name}: {noise}"

    def for_picture(self, picture: Picture, pictures: tuple[Picture, ...]) -> "Request":
        """A mask, a map and a region refer to a file's first picture, and `axes` to those that they fit."""
        elsewhere = not fit(picture.axes, self.axes) and any(fit(other.axes, self.axes) for other in pictures)
        request = replace(self, axes=None) if elsewhere else self
        if picture.size == pictures[0].size:
            return request
        # A pyramid's lower levels have less noise than was given.
        keep = not picture.reduced or (self.noise is not None and not np.any(self.noise.std))
        return replace(request, mask=None, region=None, noise_map=None, noise=self.noise if keep else None)

    def denoise(self, picture: Picture, uncertainty: bool, progress: Report | None) -> Denoised:
        planes, missing = picture.planes(), picture.missing()
        if self.mask is not None:
            mask = fitted(self.mask, planes.shape, "mask")
            missing = mask if missing is None else missing | mask
        # Whether RGB samples, or an array's channels, are a photograph's colours is for their values to say.
        may_be_colours = picture.colour == "RGB" or self.channel_axis is not None
        axes = sideways(letters_of_planes(picture.axes, letters_for(picture.axes, self.axes)), planes.shape)
        noise = self.noise
        if self.region:
            noise = estimate_noise(
                planes, mask=missing, region=self.region, axes=axes, rician=self.options["rician"]
            )
        result = denoise(
            planes,
            self.method,
            None if self.noise_map is None else fitted(self.noise_map, planes.shape, "map of the noise"),
            axes=axes,
            mask=missing,
            uncertainty=uncertainty,
            noise=noise,
            joint=self.joint if self.joint is not None or may_be_colours else False,
            progress=progress,
            **self.options,
        )
        return replace(result, channel_axis=-1)  # for the figure, whatever the axes were called


def fitted(given: Shaped[np.ndarray, "..."], shape: tuple[int, ...], name: str) -> Shaped[np.ndarray, "..."]:
    """One plane serves a stack, and one channel all channels."""
    fits = given.shape[:-1] == shape[-given.ndim : -1] and given.shape[-1] in (1, shape[-1])
    require(fits, f"has shape {shape}, but the {name} has {given.shape} (channels last)")
    return np.broadcast_to(given, shape)
