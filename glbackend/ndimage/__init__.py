"""Filters, interpolation and measurements for pictures of any rank, as `scipy.ndimage` has them.

A picture is a tensor or an array of real numbers. These arguments mean the same everywhere:

    output: the result's dtype, or a tensor to write to. By default the picture's dtype.
    mode: what lies past the edges: "reflect", "mirror", "nearest", "wrap", "grid-wrap", or `cval`
        for "constant" and "grid-constant". Filters that go axis by axis take one for each.
    origin: how far the window is moved back from its centre, along each axis.
    axes: the axes to work along. By default all.

A bad argument is a ValueError or a TypeError, and complex numbers are an UnsupportedError.
"""

from glbackend.ndimage.distances import distance_transform_edt
from glbackend.ndimage.gaussian_filters import (
    gaussian_filter,
    gaussian_filter1d,
    gaussian_gradient_magnitude,
    gaussian_laplace,
)
from glbackend.ndimage.interpolation import affine_transform, map_coordinates, rotate, shift, zoom
from glbackend.ndimage.linear import (
    convolve,
    convolve1d,
    correlate,
    correlate1d,
    laplace,
    prewitt,
    sobel,
    uniform_filter,
    uniform_filter1d,
)
from glbackend.ndimage.measurements import (
    center_of_mass,
    find_objects,
    maximum,
    mean,
    minimum,
    sum_labels,
)
from glbackend.ndimage.morphology import (
    binary_closing,
    binary_dilation,
    binary_erosion,
    binary_fill_holes,
    binary_opening,
)
from glbackend.ndimage.ranks import (
    grey_dilation,
    grey_erosion,
    maximum_filter,
    maximum_filter1d,
    median_filter,
    minimum_filter,
    minimum_filter1d,
    percentile_filter,
)
from glbackend.ndimage.regions import generate_binary_structure, label

__all__ = [
    "affine_transform",
    "binary_closing",
    "binary_dilation",
    "binary_erosion",
    "binary_fill_holes",
    "binary_opening",
    "center_of_mass",
    "convolve",
    "convolve1d",
    "correlate",
    "correlate1d",
    "distance_transform_edt",
    "find_objects",
    "gaussian_filter",
    "gaussian_filter1d",
    "gaussian_gradient_magnitude",
    "gaussian_laplace",
    "generate_binary_structure",
    "grey_dilation",
    "grey_erosion",
    "label",
    "laplace",
    "map_coordinates",
    "maximum",
    "maximum_filter",
    "maximum_filter1d",
    "mean",
    "median_filter",
    "minimum",
    "minimum_filter",
    "minimum_filter1d",
    "percentile_filter",
    "prewitt",
    "rotate",
    "shift",
    "sobel",
    "sum_labels",
    "uniform_filter",
    "uniform_filter1d",
    "zoom",
]
