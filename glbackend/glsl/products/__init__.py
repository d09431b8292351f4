"""Lowers matmul and convolution, which are one contraction over different strides.

`contraction` chooses between two kernels by their cost. `tiles` keeps a block of sums in
registers, and `direct` computes each element on its own.
"""

from glbackend.glsl.products import convolution, filter_gradient, matmul

__all__ = ["convolution", "filter_gradient", "matmul"]
