"""One class's correlation matrix, shrunk towards the identity and kept as its few axes."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from gpgrid_jax.copula.marginals import Matrix
from gpgrid_jax.errors import require

_LEAST_SHRINKAGE = 1e-6


class Correlation(NamedTuple):
    """R = diag(diagonal) + axes' diag(excess) axes. The axes are orthonormal, and the diagonal is `floor`
    wherever they are not zero."""

    axes: Float[np.ndarray, "rank features"]
    excess: Float[np.ndarray, " rank"]
    diagonal: Float[np.ndarray, " features"]
    floor: float

    @classmethod
    def known(cls, matrix: Float[np.ndarray, "features features"]) -> "Correlation":
        variances, axes = np.linalg.eigh(matrix)
        require(variances[0] > 0, "correlations must be positive definite")
        return cls(axes.T, variances - 1, np.ones(len(matrix)), 1.0)

    @classmethod
    def estimate(cls, z: Matrix, shrinkage: float | str) -> "Correlation":
        count, features = z.shape
        varies = np.ptp(z, axis=0) > 1e-9
        unit = np.where(varies, z - z.mean(0), 0) / np.where(varies, z.std(0) * np.sqrt(count), 1)
        wide = features > count
        variances, vectors = np.linalg.eigh(unit @ unit.T if wide else unit.T @ unit)
        variances, vectors = variances[variances > 1e-9], vectors[:, variances > 1e-9]
        axes = vectors.T @ unit / np.sqrt(variances)[:, None] if wide else vectors.T
        if shrinkage == "auto":
            # Twice over: z is itself an estimate, and R's inverse magnifies its errors.
            shrinkage = 1 - (1 - _ledoit_wolf(unit, np.square(variances).sum() - varies.sum())) ** 2
        floor = max(float(shrinkage), _LEAST_SHRINKAGE)
        # A feature that is constant in this class is uncorrelated, and keeps its unit variance.
        return cls(axes, (1 - floor) * variances, np.where(varies, floor, 1.0), floor)

    def log_density(self, z: Matrix) -> Float[np.ndarray, " samples"]:
        """-(z' R^-1 z + log det R) / 2."""
        along = np.square(z @ self.axes.T) @ (self.excess / (self.excess + self.floor))
        log_det = np.log(self.diagonal).sum() + np.log1p(self.excess / self.floor).sum()
        return -(np.square(z) @ (1 / self.diagonal) - along / self.floor + log_det) / 2


def _ledoit_wolf(unit: Matrix, off_diagonal: float) -> float:
    """The sampling variance of the off-diagonal correlations over their sum of squares, `off_diagonal`."""
    count, squares = len(unit), np.square(unit)
    if count < 4 or off_diagonal < 1e-9:
        return 1.0
    products = np.square(squares.sum(1)).sum() - np.square(squares).sum()
    return min(1.0, (count * products - off_diagonal) / (count - 1) / off_diagonal)
