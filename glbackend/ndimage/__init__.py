"""Filters and interpolation for pictures of any rank, with SciPy's names, arguments and results."""

from glbackend.ndimage.interpolation import affine_transform, map_coordinates, rotate, shift, zoom
from glbackend.ndimage.linear import (
    convolve,
    convolve1d,
    correlate,
    correlate1d,
    gaussian_filter,
    gaussian_filter1d,
    laplace,
    sobel,
    uniform_filter,
    uniform_filter1d,
)
from glbackend.ndimage.morphology import binary_dilation, binary_erosion, generate_binary_structure
from glbackend.ndimage.ranks import (
    maximum_filter,
    maximum_filter1d,
    median_filter,
    minimum_filter,
    minimum_filter1d,
)

__all__ = [
    "affine_transform",
    "binary_dilation",
    "binary_erosion",
    "convolve",
    "convolve1d",
    "correlate",
    "correlate1d",
    "gaussian_filter",
    "gaussian_filter1d",
    "generate_binary_structure",
    "laplace",
    "map_coordinates",
    "maximum_filter",
    "maximum_filter1d",
    "median_filter",
    "minimum_filter",
    "minimum_filter1d",
    "rotate",
    "shift",
    "sobel",
    "uniform_filter",
    "uniform_filter1d",
    "zoom",
]
