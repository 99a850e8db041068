"""The state of a long computation, kept beside its output so that a stopped run can go on."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np

from gpgrid_jax.errors import concerning
from gpgrid_jax.io.atomic import atomic_write
from gpgrid_jax.io.images import decoding


@dataclass(frozen=True)
class Checkpoint:
    path: Path

    @classmethod
    def beside(cls, output: Path, inputs: Any) -> "Checkpoint":
        """Named after this pytree of all that decides the result, so that another job never meets it."""
        digest = hashlib.sha256()
        for leaf in jax.tree.leaves(inputs):
            digest.update(np.asarray(leaf).tobytes("A"))
        return cls(output.with_name(f"{output.stem}.{digest.hexdigest()[:8]}.checkpoint"))

    def save(self, state: Any) -> None:
        with atomic_write(self.path, overwrite=True) as draft, draft.open("wb") as file:
            np.savez(file, *jax.tree.leaves(state))

    def load[State](self, start: State) -> State:
        """The saved state, which has the structure of `start`; or that, if there is none."""
        if not self.path.exists():
            return start
        with concerning(self.path), decoding("checkpoint"), np.load(self.path) as saved:
            return jax.tree.unflatten(jax.tree.structure(start), list(saved.values()))
