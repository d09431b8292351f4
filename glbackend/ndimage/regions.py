"""Connected regions: their labels, and the holes in them."""

from math import prod
from typing import Any

import numpy as np

from glbackend.api.manipulation import concat
from glbackend.api.searching import where
from glbackend.api.sets import isin
from glbackend.api.statistical import cumulative_sum
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import BOOL, INT32, INT64, Array, DType
from glbackend.core.errors import ShaderError
from glbackend.core.layout import along
from glbackend.glsl.skeletons import holds_tallies
from glbackend.graph import build, checks, movement, ordering, tracing
from glbackend.graph.nodes import Call, Iota
from glbackend.kernels.pictures import Reach
from glbackend.kernels.regions import MAX_LINKS, SIDES, UNFINISHED, Joining, Label, Links, plane_of
from glbackend.ndimage import windows
from glbackend.ndimage.morphology import (
    binary_dilation,
    generate_binary_structure,
    repeat_until_stable,
)
from glbackend.ndimage.request import Axes, Ints, Output, Request
from glbackend.ops.arithmetic import ADD
from glbackend.ops.comparison import MINIMUM

_CUT_SHORT = checks.Requirement(
    "label: a shader ran out of steps on these regions; label them on a backend in mode 'cpu'",
    ShaderError,
)


def label(input: Any, structure: Any = None, output: Output = None) -> Any:
    """Number the connected regions of non-zero elements from 1, as SciPy's `label` does.

    Args:
        structure: a symmetric array of side 3 that says which neighbours touch. By default, those
            that share a face.
        output: the labels' dtype, by default int32, or a tensor to write them to.

    Returns:
        `(labels, count)`, or only the count if `output` is a tensor. The count is an int, or
        inside a trace a 0-d tensor.

    Raises:
        OverflowError: the dtype cannot number so many regions.
    """
    request = Request("label", input, INT32 if output is None else output)
    used = generate_binary_structure(request.rank, 1) if structure is None else structure
    used = request.host_array(used, "structure", BOOL)
    if used.shape != (3,) * request.rank:
        raise ValueError(
            f"label: structure needs the shape {(3,) * request.rank}, not {used.shape}"
        )
    if (used != np.flip(used)).any():
        raise ValueError("label: structure must be symmetric about its centre")
    labels, count = _regions(record(request.backend, build.cast(request.x, BOOL)), used)
    most = _most_labels(request.dtype)
    if most < labels.size:
        rule = checks.fitting(f"label: {request.dtype} cannot number so many regions")
        labels, count = (_checked(x, rule, count > most) for x in (labels, count))
    found = count._new(build.cast(count._node, INT64), weak=True)
    number = found if tracing.active.get() else int(found)
    result = request.result(labels._node)
    return number if isinstance(output, Tensor) else (result, number)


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
    steps = np.zeros((int(used.sum()), request.rank), int)
    steps[:, [reach.axis for reach in window]] = np.argwhere(used) - [x.before for x in window]
    cube = np.zeros((3,) * request.rank, BOOL)
    cube[tuple(steps[(abs(steps) <= 1).all(axis=1)].T + 1)] = True
    cube &= np.flip(cube)  # the steps to a neighbour that can also be taken back
    if not cube.flat[cube.size // 2]:
        raise ValueError("binary_fill_holes: structure must be true at its origin")
    if not (steps.any() and gaps.size):
        return request.result(build.constant(True, BOOL, gaps.shape))
    if cube.sum() == len(steps):
        return request.result(_enclosed(gaps, cube)._node)

    labels = _regions(gaps, cube)[0].reshape(-1) if cube.sum() > 1 else None

    def grown(outside: Tensor) -> Tensor:
        """Take one step of `structure`, and flood each region that it enters."""
        outside = binary_dilation(outside, used, 1, gaps, None, 1, origin, axes=axes)
        if labels is None:
            return outside
        zeros, hits = build.constant(0, INT32, (gaps.size + 1,)), outside.reshape(-1).astype(INT32)
        counts = movement.scatter(zeros, labels._node, hits._node, 0, ADD)
        return record(gaps.device, build.gather(counts, labels._node)).reshape(gaps.shape) > 0

    nothing = record(request.backend, build.constant(False, BOOL, gaps.shape))
    return request.result((~repeat_until_stable(grown, nothing))._node)


def label_mask(mask: Tensor, rank: int, links: Links) -> Tensor:
    """Label the pictures in the last `rank` axes of `mask`, as the driver allows."""
    ordering.check_int32_indices(mask.size + 2)
    engine, joining = mask.device._engine, _choose_joining(mask, links)
    needs_shaders = tracing.is_portable() or not engine.prefers_host or engine.settings.strict
    if joining is None and needs_shaders:
        return _labelled_in_rounds(mask, rank, links)
    return record(mask.device, Call(Label(rank, links, joining), mask.shape, INT32, (mask._node,)))


def _choose_joining(mask: Tensor, links: Links) -> Joining | None:
    """Choose how shaders join the parts of a region in a fixed number of passes, if they can."""
    engine = mask.device._engine
    if len(links) < 2:
        return "nothing"
    if tracing.is_portable():  # which refuses a picture that is too large
        return "contours" if plane_of(links) else None
    if engine.device is None or not engine.has_shaders:
        return "atomics"  # never lowered
    target = engine.device.target
    if target.workgroups and holds_tallies(target, mask.size + 1) and len(links) <= MAX_LINKS:
        return "atomics"
    return "contours" if plane_of(links) and SIDES * mask.size <= target.capacity else None


def _enclosed(gaps: Tensor, structure: Array) -> Tensor:
    """Find the elements that are in no region of `gaps` which touches the outside."""
    moving = np.flatnonzero((np.argwhere(structure) != 1).any(axis=0)).tolist()
    framed, inside = gaps._node, [slice(None)] * gaps.ndim
    for axis in moving:
        frame = build.constant(True, BOOL)
        framed = windows.with_margins(framed, Reach(axis, 3, 1), "grid-constant", frame)
        inside[axis] = slice(1, -1)
    labels, _ = _regions(record(gaps.device, framed), structure)
    outer = [labels[along(axis, end)].reshape(-1) for axis in moving for end in (0, -1)]
    return isin(labels[tuple(inside)], concat(outer), invert=True)


def _regions(mask: Tensor, structure: Array) -> tuple[Tensor, Tensor]:
    """Label a mask, and count its regions."""
    if mask.size <= 1:
        return mask.astype(INT32), mask.sum(dtype=INT32)
    long = mask.reshape([size for size in mask.shape if size > 1])
    structure = structure[tuple(slice(None) if size > 1 else 1 for size in mask.shape)]
    steps = map(tuple, (np.argwhere(structure) - 1).tolist())
    links = tuple(link for link in steps if link < (0,) * long.ndim)
    labels = label_mask(long, long.ndim, links).reshape(mask.shape)
    count = labels.max()
    labels, count = (_checked(x, _CUT_SHORT, count == UNFINISHED) for x in (labels, count))
    return labels, count


def _labelled_in_rounds(mask: Tensor, rank: int, links: Links) -> Tensor:
    """Label in a `while_loop` that hooks trees together. Two rounds at least halve their number."""
    request, size, backend = Request("label", mask, None), mask.size, mask.device
    window = [Reach(axis, 3, 1) for axis in range(mask.ndim - rank, mask.ndim)]
    used, none = np.zeros((3,) * rank, BOOL), build.constant(size, INT32)
    used[tuple(1 + np.array([(0,) * rank, *links]).T)] = True
    used |= np.flip(used)

    def earliest(roots: Tensor) -> Tensor:
        """Find the earliest root among each element's neighbours."""
        shown = where(mask, roots.reshape(mask.shape), size)._node
        least = windows.ranked(request, shown, window, used, 0, False, "grid-constant", none)
        return where(mask.reshape(-1), record(backend, least).reshape(-1), roots)

    def jumped(parents: Tensor) -> Tensor:
        return record(backend, build.gather(parents._node, parents._node))

    def joined(roots: Tensor) -> Tensor:
        hooked = movement.scatter(roots._node, roots._node, earliest(roots)._node, 0, MINIMUM)
        return repeat_until_stable(jumped, record(backend, hooked))

    own = record(backend, Iota((size,)))
    roots = repeat_until_stable(joined, repeat_until_stable(jumped, earliest(own)))
    firsts = (mask.reshape(-1) & (roots == own)).reshape(-1, prod(mask.shape[-rank:]))
    counts = cumulative_sum(firsts, axis=1, dtype=INT32)
    numbers = record(backend, build.gather(counts._node, roots._node))
    return where(mask, numbers.reshape(mask.shape), 0)


def _most_labels(dtype: DType) -> int:
    if dtype.kind == "f":
        return 2 << np.finfo(dtype).nmant
    return 1 if dtype == BOOL else int(np.iinfo(dtype).max)


def _checked(x: Tensor, rule: checks.Requirement, fault: Tensor) -> Tensor:
    return record(x.device, checks.checked(x._node, rule, fault._node))
