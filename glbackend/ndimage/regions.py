"""Labels the connected regions of a mask."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from glbackend.api.searching import where
from glbackend.api.statistical import cumulative_sum
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import BOOL, INT32, INT64, Array, DType
from glbackend.core.errors import ShaderError
from glbackend.glsl.skeletons import holds_tallies
from glbackend.graph import build, checks, movement, ordering, tracing
from glbackend.graph.nodes import Call, Iota
from glbackend.kernels.pictures import Reach
from glbackend.kernels.regions import MAX_LINKS, SIDES, UNFINISHED, Joining, Label, Links, plane_of
from glbackend.loops import while_loop
from glbackend.ndimage import windows
from glbackend.ndimage.request import Output, Request
from glbackend.ops.comparison import MINIMUM

_CUT_SHORT = checks.Requirement(
    "label: a shader ran out of steps on these regions; label them on a backend in mode 'cpu'",
    ShaderError,
)


def generate_binary_structure(rank: int, connectivity: int) -> Array:
    """Make the structure of an element and its neighbours, as SciPy's function does.

    Returns:
        A NumPy array with `rank` axes of 3, which is true at most `connectivity` steps along the
        axes from its centre.
    """
    steps = np.abs(np.indices((3,) * rank) - 1).sum(axis=0)
    return np.asarray(steps <= max(connectivity, 1))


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
    labels, count = label_regions(record(request.backend, build.cast(request.x, BOOL)), used)
    most = _most_labels(request.dtype)
    if most < labels.size:
        rule = checks.fitting(f"label: {request.dtype} cannot number so many regions")
        labels, count = (_checked(x, rule, count > most) for x in (labels, count))
    found = count._new(build.cast(count._node, INT64), weak=True)
    number = found if tracing.active.get() else int(found)
    result = request.result(labels._node)
    return number if isinstance(output, Tensor) else (result, number)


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


def label_regions(mask: Tensor, structure: Array) -> tuple[Tensor, Tensor]:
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


def repeat_until_stable(step: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Repeat `step` until it changes nothing."""

    def body(carry: tuple[Tensor, Any]) -> tuple[Tensor, Tensor]:
        following = step(carry[0])
        return following, (following != carry[0]).any()

    result: Tensor = while_loop(lambda carry: carry[1], body, (x, x.device.asarray(True)))[0]
    return result
