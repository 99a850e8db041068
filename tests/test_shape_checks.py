import numpy as np
import pytest
from jaxtyping import TypeCheckError

from gpgrid_jax.scores import psnr


def test_annotated_axes_are_enforced_during_the_tests():
    with pytest.raises(TypeCheckError, match="truth"):
        psnr(np.zeros((3, 4)), np.zeros((1, 4)))
