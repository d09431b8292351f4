"""The references that are built from the standard library agree with SciPy's functions."""

import numpy as np
import pytest
from scipy import special as scipy_special

from glbackend.qualification.references import special


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("erf", "erf"),
        ("erfc", "erfc"),
        ("erfinv", "erfinv"),
        ("erfcinv", "erfcinv"),
        ("logistic", "expit"),
        ("normal_cdf", "ndtr"),
    ],
)
def test_special_function(ours, theirs):
    small = np.geomspace(1e-290, 1, 3000)
    sizes = np.concatenate(
        [small, 1 - small, 2 - small, np.linspace(0, 40, 3001), [np.inf, np.nan]]
    )
    x = np.concatenate([sizes, -sizes])
    got, want = getattr(special, ours)(x), getattr(scipy_special, theirs)(x)
    np.testing.assert_allclose(got, want, rtol=5e-13, atol=1e-300)
