"""What a slide method is given and what it answers."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from jaxtyping import Float, Int

from gpgrid_jax.threads import cores, thread_pool

Grid = Float[np.ndarray, "rows cols"]
Stack = Float[np.ndarray, "slides rows cols"]

# On smaller slides the time goes to the interpreter, and threads only queue for it.
_FEWEST_CELLS_FOR_THREADS = 20_000
_MOST_CELLS_AT_ONCE = 4_000_000


class Design(NamedTuple):
    """What is known of a slide's layout.

    Attributes:
        copies: A code for each spot's probe, or -1 if it has no copies.
        spacing: The distance between rows and between columns.
        print_order: Whether likeness along a row may be the probes' own. A template has taken that out.
    """

    copies: Int[np.ndarray, "rows cols"]
    spacing: tuple[float, float] = (1.0, 1.0)
    print_order: bool = True


class Trend(NamedTuple):
    """The artefact at every cell, up to a constant, and its variance where the method has one.

    `contrast` is the part of `mean` that depends on each spot's own brightness, as haze does.
    """

    mean: Grid
    variance: Grid | None = None
    contrast: Grid | None = None

    def plus(self, other: "Trend", factor: float = 1.0) -> "Trend":
        """This trend and a multiple of another, whose error is taken to be independent."""
        if self.variance is None or other.variance is None:
            return Trend(self.mean + factor * other.mean)
        return Trend(self.mean + factor * other.mean, self.variance + factor**2 * other.variance)


@runtime_checkable
class Method(Protocol):
    def trend(self, values: Grid, design: Design) -> Trend:
        """`values` is NaN wherever a spot is absent or must not be fitted."""


def for_each_slide(fit: Callable[..., Trend], slides: Stack, *others: Iterable[Grid]) -> list[Trend]:
    """`map`, on several cores where that pays and memory allows."""
    cells = slides.shape[1] * slides.shape[2]
    threads = min(len(slides), cores(), _MOST_CELLS_AT_ONCE // cells)
    if threads < 2 or cells < _FEWEST_CELLS_FOR_THREADS:
        return list(map(fit, slides, *others))
    with thread_pool(threads) as pool:
        return list(pool.map(fit, slides, *others))
