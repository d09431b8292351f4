"""Fourier transforms on NumPy."""

import numpy as np

from glbackend.core.dtypes import Array
from glbackend.cpu.execute import compute
from glbackend.kernels.fourier import Fourier
from glbackend.kernels.kernel import Kernel


@compute.register
def _fourier(operation: Fourier, kernel: Kernel, x: Array) -> Array:
    transform = getattr(np.fft, operation.function)
    return transform(x, operation.length, operation.axis, operation.norm)
