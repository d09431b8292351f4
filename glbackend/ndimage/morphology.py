"""Binary erosion and dilation, which take extremes over a structure, and what is made of them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from glbackend.api.manipulation import concat
from glbackend.api.searching import where
from glbackend.api.sets import isin
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import BOOL, INT32, UINT8, Array
from glbackend.core.layout import along
from glbackend.graph import build, movement
from glbackend.kernels.pictures import Reach
from glbackend.ndimage import windows
from glbackend.ndimage.regions import generate_binary_structure, label_regions, repeat_until_stable
from glbackend.ndimage.request import Axes, Ints, Output, Request
from glbackend.ops.arithmetic import ADD, WHERE


def binary_erosion(
    input: Any,
    structure: Any = None,
    iterations: int = 1,
    mask: Any = None,
    output: Output = None,
    border_value: int = 0,
    origin: Ints = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Tensor:
    """Keep the elements where `structure` lies wholly on true ones, as SciPy's function does.

    `help(gl.ndimage)` has the other arguments.

    Args:
        structure: by default, an element and its nearest neighbours.
        iterations: how many times to erode. Below 1, until nothing changes, in a `while_loop`.
        mask: only the elements where this is true may change.
        border_value: what lies past the edges.
        brute_force: has no effect.

    Raises:
        ValueError: `iterations` is below 1, and `structure` is false at its origin.
    """
    request = Request("binary_erosion", input, BOOL if output is None else output, mask)
    return _repeated(request, structure, iterations, mask, border_value, origin, axes, False)


def binary_dilation(
    input: Any,
    structure: Any = None,
    iterations: int = 1,
    mask: Any = None,
    output: Output = None,
    border_value: int = 0,
    origin: Ints = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Tensor:
    """Put a copy of `structure` on each true element, as SciPy's `binary_dilation` does.

    The arguments are `binary_erosion`'s.
    """
    request = Request("binary_dilation", input, BOOL if output is None else output, mask)
    return _repeated(request, structure, iterations, mask, border_value, origin, axes, True)


def binary_opening(
    input: Any,
    structure: Any = None,
    iterations: int = 1,
    output: Output = None,
    origin: Ints = 0,
    mask: Any = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Tensor:
    """Erode and then dilate, as SciPy's `binary_opening` does.

    That removes whatever `structure` does not fit into. The arguments are `binary_erosion`'s.
    """
    request = Request("binary_opening", input, BOOL if output is None else output, mask)
    return _repeated(request, structure, iterations, mask, border_value, origin, axes, False, True)


def binary_closing(
    input: Any,
    structure: Any = None,
    iterations: int = 1,
    output: Output = None,
    origin: Ints = 0,
    mask: Any = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Tensor:
    """Dilate and then erode, as SciPy's `binary_closing` does.

    That fills the gaps that `structure` does not fit into. The arguments are `binary_erosion`'s.
    """
    request = Request("binary_closing", input, BOOL if output is None else output, mask)
    return _repeated(request, structure, iterations, mask, border_value, origin, axes, True, False)


def binary_fill_holes(
    input: Any, structure: Any = None, output: Output = None, origin: Ints = 0, *, axes: Axes = None
) -> Tensor:
    """Fill the holes in a mask, as SciPy's `binary_fill_holes` does.

    A hole is a false element that steps of `structure` cannot reach from outside the picture.
    By default those are the steps along an axis. `help(gl.ndimage)` has the other arguments.

    Raises:
        ValueError: `structure` is false at its origin.
    """
    request = Request("binary_fill_holes", input, BOOL if output is None else output)
    gaps = ~record(request.backend, build.cast(request.x, BOOL))
    if structure is None:
        structure = generate_binary_structure(len(request.axes(axes)), 1)
        axes, origin = request.ascending(axes, origin)
    used = request.host_array(structure, "structure", BOOL)
    window = request.window("structure", used.shape, axes, origin)
    cube = _two_way_steps(request, used, window)
    if not cube.flat[cube.size // 2]:
        raise ValueError("binary_fill_holes: structure must be true at its origin")
    if used.sum() == 1 or not gaps.size:
        return request.result(build.constant(True, BOOL, gaps.shape))
    if cube.sum() == used.sum():
        return request.result(_enclosed(gaps, cube)._node)
    nothing = record(request.backend, build.constant(False, BOOL, gaps.shape))
    outside = binary_dilation(nothing, used, 0, gaps, None, 1, origin, axes=axes)
    return request.result((~outside)._node)


def _repeated(
    request: Request,
    structure: Any,
    iterations: int,
    mask: Any,
    border_value: int,
    origin: Ints,
    axes: Axes,
    *stages: bool,
) -> Tensor:
    """Run `iterations` steps for each of `stages`, which says whether those dilate."""
    iterations = request.integer(iterations, "iterations")
    if structure is None:
        structure = generate_binary_structure(len(request.axes(axes)), 1)
        axes, origin = request.ascending(axes, origin)
    used = request.host_array(structure, "structure", BOOL)
    window = request.window("structure", used.shape, axes, origin)
    if iterations < 1 and not used[tuple(reach.before for reach in window)]:
        raise ValueError(
            f"{request.name}: with iterations below 1, structure must be true at its origin, or "
            "the result may never settle"
        )
    border = build.constant(request.integer(border_value, "border_value") != 0, UINT8)
    changes = None if mask is None else record(request.backend, request.node(mask, "mask"))
    if changes is not None and changes.shape != request.x.shape:
        raise ValueError(
            f"{request.name}: mask has the shape {changes.shape}, not {request.x.shape}"
        )

    def step(dilates: bool, picture: Tensor) -> Tensor:
        x = picture._node
        found = build.constant(not dilates, UINT8, x.shape)
        if used.any():
            reach = request.window("structure", used.shape, axes, origin, reverse=dilates)
            taps = np.flip(used) if dilates else used
            found = windows.ranked(request, x, reach, taps, 0, dilates, "grid-constant", border)
        if changes is not None:
            found = build.elementwise(WHERE, [changes._node, found, x])
        return record(request.backend, found)

    x = record(request.backend, build.cast(build.cast(request.x, BOOL), UINT8))
    for dilates in stages:
        for _ in range(iterations):
            x = step(dilates, x)
        if iterations < 1 and x.size:
            cube = _two_way_steps(request, used, window)
            x = _spread(partial(step, dilates), x, dilates, changes, cube)
    return request.result(x._node)


def _two_way_steps(request: Request, used: Array, window: list[Reach]) -> Array:
    """Make the structure, of side 3, of the steps to a neighbour that can also be taken back."""
    steps = np.zeros((int(used.sum()), request.rank), int)
    steps[:, [reach.axis for reach in window]] = np.argwhere(used) - [x.before for x in window]
    cube = np.zeros((3,) * request.rank, BOOL)
    cube[tuple(steps[(abs(steps) <= 1).all(axis=1)].T + 1)] = True
    return cube & np.flip(cube)


def _spread(
    step: Callable[[Tensor], Tensor], x: Tensor, value: bool, mask: Tensor | None, cube: Array
) -> Tensor:
    """Repeat a `step` that spreads `value` under `mask`, until nothing changes.

    The steps in `cube` would carry it through a whole region of the mask, so each round floods
    the regions that it has entered. A winding path then costs no more rounds than a straight one.
    """
    if cube.sum() == 1:
        return repeat_until_stable(step, x)
    free = build.constant(True, BOOL, x.shape) if mask is None else build.cast(mask._node, BOOL)
    labels = label_regions(record(x.device, free), cube)[0].reshape(-1)

    def flood(x: Tensor) -> Tensor:
        flat = step(x).reshape(-1)
        zeros, hits = build.constant(0, INT32, (x.size + 1,)), (flat == int(value)).astype(INT32)
        counts = movement.scatter(zeros, labels._node, hits._node, 0, ADD)
        is_entered = record(x.device, build.gather(counts, labels._node)) > 0
        return where(is_entered & (labels > 0), int(value), flat).reshape(x.shape)

    return repeat_until_stable(flood, x)


def _enclosed(gaps: Tensor, structure: Array) -> Tensor:
    """Find the elements that are in no region of `gaps` which touches the outside."""
    moving = np.flatnonzero((np.argwhere(structure) != 1).any(axis=0)).tolist()
    framed, inside = gaps._node, [slice(None)] * gaps.ndim
    for axis in moving:
        frame = build.constant(True, BOOL)
        framed = windows.with_margins(framed, Reach(axis, 3, 1), "grid-constant", frame)
        inside[axis] = slice(1, -1)
    labels, _ = label_regions(record(gaps.device, framed), structure)
    outer = [labels[along(axis, end)].reshape(-1) for axis in moving for end in (0, -1)]
    return isin(labels[tuple(inside)], concat(outer), invert=True)
