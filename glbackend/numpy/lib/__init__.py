"""`numpy.lib`. NumPy answers for the names that are not defined here."""

import numpy as np

from glbackend.numpy._other_names import other_names
from glbackend.numpy.lib import stride_tricks

__all__ = ["stride_tricks"]
__getattr__ = other_names(np.lib)
