"""The named image methods."""

from dataclasses import replace
from functools import partial

from gpgrid_jax.images.baselines import Gaussian, Mean, Median, NLMeans
from gpgrid_jax.images.group.model import GroupGP
from gpgrid_jax.images.group.settings import Finish, Pass
from gpgrid_jax.images.group.weights import load_network
from gpgrid_jax.images.method import Method
from gpgrid_jax.images.patch.model import PATCH_FAST, PatchGP

_first_pass = partial(Pass, patch_size=11, group_size=16, stride=5, search_radius=24)
_pass = partial(Pass, patch_size=6, group_size=64, stride=5, search_radius=24)
_BEST = GroupGP(
    (
        _first_pass(log_noise=-1.09, log_shrink=1.19, keep=0.96, sharpness=1.91, taper=0.09, brightness=0.36),
        _pass(log_noise=0.33, log_shrink=-0.02, keep=0.43, sharpness=1.79, taper=1.39, brightness=0.06,
              match_on="pilot"),
        _pass(log_noise=-0.62, log_shrink=-0.02, keep=0.57, sharpness=1.32, taper=1.58, brightness=-0.36),
        _pass(log_noise=-1.18, log_shrink=-0.04, keep=0.53, sharpness=1.15, taper=1.35, brightness=0.17),
        _pass(log_noise=-1.85, log_shrink=-0.07, keep=0.47, sharpness=0.78, taper=0.95, brightness=0.61),
        _pass(log_noise=-2.7, log_shrink=-0.1, keep=0.35, sharpness=-0.02, taper=1.1, brightness=0.72),
        _pass(log_noise=-4.15, log_shrink=-0.12, keep=0.0, sharpness=-0.82, taper=-0.22, brightness=0.93),
    ),
    Finish(at_bumps=0.4, at_detail=1.0, log_variance=0.4, leverage_power=0.95, detail_power=0.13),
)  # fmt: skip
# A volume takes the default's constants, with larger groups of overlapping patches from further away.
_first, *_later = (replace(step, search_radius=4, search_depth=4) for step in GroupGP().volume_passes)
GROUP_BEST = replace(
    _BEST, volume_passes=(_first, *(replace(step, group_size=48, stride=6) for step in _later))
)
# The shipped weights were trained after these very passes, so they do not follow `group`'s.
LEARNED = GroupGP(
    (
        Pass(patch_size=12, group_size=16, stride=12, search_radius=10,
             log_noise=-1.36, log_shrink=1.23, keep=1.25, sharpness=1.93, taper=0.97, brightness=1.51),
        Pass(patch_size=12, group_size=32, stride=12, search_radius=15, match_on="pilot", match_step=3,
             log_noise=-1.4, log_shrink=-0.02, keep=-0.08, sharpness=2.74, taper=0.77, brightness=0.21),
        Pass(patch_size=6, group_size=32, stride=6, search_radius=13, match_step=2,
             log_noise=-0.76, log_shrink=0.47, keep=-0.2, sharpness=2.47, taper=1.13, brightness=0.27),
        Pass(patch_size=4, group_size=16, stride=4, search_radius=5, match_step=2,
             log_noise=-0.97, log_shrink=0.23, keep=0.0, sharpness=1.31, taper=0.54, brightness=0.03),
    ),
    Finish(at_bumps=0.1, at_detail=0.0, log_variance=0.0, leverage_power=1.0, detail_power=0.0),
    network=load_network(),
)  # fmt: skip

presets: dict[str, Method] = {
    "group": GroupGP(),
    "group_best": GROUP_BEST,
    "learned": LEARNED,
    "patch": PatchGP(),
    "patch_fast": PATCH_FAST,
    "nl_means": NLMeans(),
    "gaussian": Gaussian(),
    "mean": Mean(),
    "median": Median(),
}
