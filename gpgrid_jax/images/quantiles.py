"""Quantiles by sorting. On the small arrays that noise is measured on, `np.quantile` takes far longer."""

from typing import Any

import numpy as np
from jaxtyping import Float


def quantile(values: Float[np.ndarray, "... n"], share: float) -> Any:
    """`np.quantile` along the last axis, of values that hold no NaN."""
    ordered, last = np.sort(values), values.shape[-1] - 1
    below, beyond = divmod(share * last, 1)
    low, high = ordered[..., int(below)], ordered[..., min(int(below) + 1, last)]
    return low + beyond * (high - low)


def median(values: Float[np.ndarray, "... n"]) -> Any:
    return quantile(values, 0.5)
