"""Views with strides of your own."""

import numpy as np

from glbackend.array.aliases import bytes_shown
from glbackend.array.shapes import visible_layout
from glbackend.array.tensor import Tensor
from glbackend.core.layout import (
    Layout,
    ShapeLike,
    as_axis,
    as_ints,
    as_shape,
    contiguous,
    is_nested,
)
from glbackend.numpy._arguments import ArrayLike, as_array
from glbackend.numpy._functions import implements
from glbackend.numpy._ndarray import ndarray

__all__ = ["as_strided", "sliding_window_view"]


@implements(np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(
    x: ArrayLike,
    window_shape: ShapeLike,
    axis: ShapeLike | None = None,
    *,
    subok: bool = False,
    writeable: bool = False,
) -> Tensor:
    """View every window along `axis`, by default along all. The windows' axes come last.

    Windows that overlap are read-only, whatever `writeable` says.
    """
    array, widths = as_array(x), as_shape(window_shape)
    axes = range(array.ndim) if axis is None else [as_axis(at, array.ndim) for at in as_ints(axis)]
    if len(axes) != len(widths):
        raise ValueError(f"a window of shape {widths} does not fit the axes {tuple(axes)}")
    shape, (_, strides, offset) = list(array.shape), array._strided
    for along, width in zip(axes, widths, strict=True):
        if width > shape[along]:
            raise ValueError(f"a window of shape {widths} is larger than the shape {array.shape}")
        shape[along] -= width - 1
    layout = Layout((*shape, *widths), strides + tuple(strides[along] for along in axes), offset)
    return array._view(layout, writeable and is_nested(layout))


@implements(np.lib.stride_tricks.as_strided)
def as_strided(
    x: ArrayLike,
    shape: ShapeLike | None = None,
    strides: ShapeLike | None = None,
    subok: bool = False,
    writeable: bool = True,
    *,
    check_bounds: bool | None = None,
) -> Tensor:
    """View the array with other `strides`, in bytes.

    The view is read-only if it may show an element twice. Its bounds are always checked.
    """
    array = as_array(x) if strides is None else _in_whole_storage(as_array(x))
    own = visible_layout(array)
    sizes = own.shape if shape is None else as_shape(shape)
    if strides is None:
        steps = contiguous(sizes).strides if array.flags.c_contiguous else own.strides
    elif any(stride % array.itemsize for stride in as_ints(strides)):
        raise ValueError(f"strides must be whole elements, of {array.itemsize} bytes each")
    else:
        steps = tuple(stride // array.itemsize for stride in as_ints(strides))
    if len(steps) != len(sizes):
        raise ValueError(f"the shape {sizes} needs {len(sizes)} strides, not {len(steps)}")
    layout = Layout(sizes, steps, own.offset)
    if layout.size and (layout.first < 0 or layout.last >= array._storage.base.size):
        raise ValueError("the view reaches outside the array's storage")
    return array._view(layout, writeable and is_nested(layout))


def _in_whole_storage(x: ndarray) -> ndarray:
    """View the same elements among all those in memory, which a view in another dtype skips."""
    base, offset, strides = bytes_shown(x)
    if base is x or not x.size:
        return x
    width, count = x.itemsize, base._storage.base.size
    if any(n % width for n in (offset, *strides, count * base.dtype.itemsize)):
        raise ValueError(f"this view does not lie on whole {x.dtype} elements of its storage")
    visible_layout(base)
    whole = as_array(base._view(contiguous((count,)))).view(x.dtype)
    layout = Layout(x.shape, tuple(n // width for n in strides), offset // width)
    return whole._view(layout, x._writable)
