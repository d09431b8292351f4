"""Binary erosion and dilation: the minimum or maximum over a structuring element."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import BOOL, UINT8, Array
from glbackend.graph import build
from glbackend.loops import while_loop
from glbackend.ndimage import windows
from glbackend.ndimage.request import Axes, Ints, Output, Request
from glbackend.ops.arithmetic import WHERE


def generate_binary_structure(rank: int, connectivity: int) -> Array:
    """Make the structure of an element and its neighbours, as SciPy's function does.

    Returns:
        A NumPy array with `rank` axes of 3, which is true at most `connectivity` steps along the
        axes from its centre.
    """
    steps = np.abs(np.indices((3,) * rank) - 1).sum(axis=0)
    return np.asarray(steps <= max(connectivity, 1))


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
            x = repeat_until_stable(partial(step, dilates), x)
    return request.result(x._node)


def repeat_until_stable(step: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Repeat `step` until it changes nothing."""

    def body(carry: tuple[Tensor, Any]) -> tuple[Tensor, Tensor]:
        following = step(carry[0])
        return following, (following != carry[0]).any()

    result: Tensor = while_loop(lambda carry: carry[1], body, (x, x.device.asarray(True)))[0]
    return result
