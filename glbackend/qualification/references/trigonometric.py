"""References for the circular functions: NumPy's, in float64."""

import numpy as np

from glbackend.qualification.references.exact import (
    Reference,
)

REFERENCES: dict[str, Reference] = {
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "atan2": np.arctan2,
}
