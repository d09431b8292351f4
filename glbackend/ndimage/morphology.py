"""Binary erosion and dilation: the minimum or maximum over a structuring element."""

from itertools import count
from typing import Any

import numpy as np

from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import BOOL, UINT8, Array
from glbackend.graph import build
from glbackend.graph.nodes import Node
from glbackend.ndimage import windows
from glbackend.ndimage.request import Axes, Ints, Output, Request
from glbackend.ops.arithmetic import WHERE


def generate_binary_structure(rank: int, connectivity: int) -> Array:
    """A NumPy array of side 3, true up to `connectivity` steps along the axes from its centre."""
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
    """True where `structure` lies wholly on true elements. Only those under `mask` change.

    With `iterations` below 1 it repeats until nothing changes, and reads one bool each time to see.
    `brute_force` chooses between SciPy's algorithms, and changes no result.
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
    """True under a copy of `structure` on each true element. See `binary_erosion`."""
    request = Request("binary_dilation", input, BOOL if output is None else output, mask)
    return _repeated(request, structure, iterations, mask, border_value, origin, axes, True)


def _repeated(
    request: Request,
    structure: Any,
    iterations: int,
    mask: Any,
    border_value: int,
    origin: Ints,
    axes: Axes,
    dilates: bool,
) -> Tensor:
    iterations = request.integer(iterations, "iterations")
    if structure is None:
        structure = generate_binary_structure(len(request.axes(axes)), 1)
        axes, origin = request.ascending(axes, origin)
    used = request.host_array(structure, "structure", BOOL)
    window = request.window("structure", used.shape, axes, origin, reverse=dilates)
    used = np.flip(used) if dilates else used
    if iterations < 1 and not used[tuple(reach.before for reach in window)]:
        raise ValueError(
            f"{request.name}: with iterations below 1, structure must be true at its origin, or "
            "the result may never settle"
        )
    border = build.constant(request.integer(border_value, "border_value") != 0, UINT8)
    changes = None if mask is None else build.cast(request.node(mask, "mask"), BOOL)
    if changes is not None and changes.shape != request.x.shape:
        raise ValueError(
            f"{request.name}: mask has the shape {changes.shape}, not {request.x.shape}"
        )

    def step(x: Node) -> Node:
        found = build.constant(not dilates, UINT8, x.shape)
        if used.any():
            found = windows.ranked(request, x, window, used, 0, dilates, "grid-constant", border)
        if changes is None:
            return found
        return request.admit(build.elementwise(WHERE, [changes, found, x]))

    x = build.cast(build.cast(request.x, BOOL), UINT8)
    for _ in range(iterations) if iterations >= 1 else count():
        x, before = step(x), x
        if iterations < 1 and _are_equal(request, x, before):
            break
    return request.result(x)


def _are_equal(request: Request, first: Node, second: Node) -> bool:
    tensor = record(request.backend, first)
    request.backend._engine.evaluate([first])  # or the next step would compute it again
    return bool((tensor == record(request.backend, second)).all())
