"""What the tests of the NumPy kernels share."""

import tracemalloc

import numpy as np

from glbackend.cpu.memory import clear_pool


def with_peak_bytes(tensor):
    """The tensor's value, and the most memory that computing it took."""
    clear_pool()  # or reused memory would not be counted
    tracemalloc.start()
    try:
        return tensor.numpy(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def whole_numbers(shape, seed=0):
    """So that sums and products of them are exact."""
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(np.float32)
