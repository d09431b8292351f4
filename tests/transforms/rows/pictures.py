"""The filters and the resampling of `ndimage`."""

import numpy as np

from glbackend import ndimage
from tests.transforms.checker import Input, on_numpy_alone, row

FILTER_MODES = ("reflect", "mirror", "nearest", "wrap", "constant")
SPLINE_MODES = (*FILTER_MODES, "grid-wrap", "grid-constant")
PLACES = Input((2, 7), -2.6, 7.3)
REGIONS = np.array([[1, 1, 0, 2], [1, 0, 2, 2], [3, 0, 0, 2]])
CROSS = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], bool)

ROWS = {
    "gaussian_filter": row(lambda x: ndimage.gaussian_filter(x, (0.6, 1.5), (0, 1)) ** 2, (4, 5)),
    "uniform_filter": row(lambda x: ndimage.uniform_filter(x, (2, 3), origin=(0, 1)) ** 2, (4, 5)),
    "sobel and laplace": row(lambda x: ndimage.sobel(x) * ndimage.laplace(x), (4, 5)),
    "convolve1d": row(lambda x, w: ndimage.convolve1d(x, w, 0, origin=-1), (3, 2), (8,)),
    "median_filter": row(lambda x: ndimage.median_filter(x, footprint=CROSS) ** 2, (4, 5)),
    "maximum_filter": row(
        lambda x: ndimage.maximum_filter(x, (2, 3), mode="constant", cval=1.0) ** 2, (4, 5)
    ),
    "gaussian_gradient_magnitude": row(
        lambda x: ndimage.gaussian_gradient_magnitude(x, 0.7), (4, 5)
    ),
    "grey_dilation": row(
        lambda x: ndimage.grey_dilation(x, structure=[[0, 0.53, 1.1]]) ** 2, (4, 5)
    ),
    "measurements": row(
        lambda x: tuple(
            getattr(ndimage, name)(x, REGIONS, [2, 1]) ** 2
            for name in ("sum_labels", "mean", "maximum", "minimum", "center_of_mass")
        ),
        Input((3, 4), 0.5, 2.5),
    ),
    "regions": row(
        lambda x: x * ndimage.label(x > 0)[0] * ndimage.distance_transform_edt(x > 0), (4, 5)
    ),
    "rotate": row(lambda x: ndimage.rotate(x, 25.0, order=1) ** 2, (4, 5, 2)),
    "shift": row(lambda x: ndimage.shift(x, (0.3, -1.6), mode="reflect") ** 2, (4, 5)),
    "affine_transform": row(
        lambda x, matrix, offset: ndimage.affine_transform(x, matrix, offset, mode="mirror"),
        *((4, 5), Input((2, 2), 0.2, 1.1), (2,)),
    ),
    **{
        f"correlate {mode}": row(
            lambda x, w, mode=mode: ndimage.correlate(x, w, mode=mode, cval=0.5, origin=(0, 1)),
            *((4, 5), (2, 3)),
        )
        for mode in FILTER_MODES
    },
    **{
        f"zoom, order {order}": row(
            lambda x, order=order: ndimage.zoom(x, (1.75, 1.8), order=order) ** 2, (4, 5)
        )
        for order in (0, 1, 2, 3)
    },
    **{
        f"map_coordinates {mode}, order {order}": row(
            lambda x, at, mode=mode, order=order: ndimage.map_coordinates(
                x, at, order=order, mode=mode, cval=0.5
            ),
            *((5, 6), PLACES),
        )
        for mode in SPLINE_MODES
        for order in (1, 2, 3)
    },
}
on_numpy_alone(
    ROWS,
    *(
        "sobel",
        "convolve1d",
        "rotate",
        "shift",
        "affine",
        "zoom, order 2",
        "zoom, order 3",
        "maximum",
    ),
    *("gaussian_gradient", "grey", "measurements", "regions"),
    *("correlate mirror", "correlate nearest", "correlate wrap"),
    *(f"map_coordinates {mode}" for mode in SPLINE_MODES if mode != "constant"),
)
