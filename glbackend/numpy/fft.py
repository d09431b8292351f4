"""`numpy.fft`. NumPy answers for the names that are not defined here."""

import numpy as np

from glbackend.numpy._other_names import other_names

__getattr__ = other_names(np.fft)
