"""Matmul and convolution, which are one contraction over different strides.

`tiles` multiplies blocks of aligned texels, and is the faster unless the product is thin.
`direct` reads any strides as they are.
"""

from glbackend.glsl.products import convolution, matmul

__all__ = ["convolution", "matmul"]
