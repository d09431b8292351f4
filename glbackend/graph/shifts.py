"""Makes views whose offset is known only at run time, so that one plan serves every row."""

from glbackend.core.layout import Layout, contiguous
from glbackend.graph.nodes import Apply, Constant, Gather, Iota, Node, View, owner
from glbackend.ops.arithmetic import ADD

# A broadcast of more elements than this gathers each distinct value once, and then views those,
# because a gather costs more for each element than a view does.
MAX_GATHERED = 1 << 16


def shifted_view(source: Node, layout: Layout, shift: Node) -> Node:
    """Make the view `layout` of `source`, moved on by `shift` elements.

    `shift` is a 0-d int32. The caller sees to it that the view is in range, moved or not.
    """
    if layout.size > MAX_GATHERED and layout.repeats > 1:
        distinct = tuple(size if stride else 1 for size, stride in layout.axes())
        values = shifted_view(source, layout._replace(shape=distinct), shift)
        return View(values, contiguous(distinct).broadcast_to(layout.shape))
    if type(shift) is not Constant:
        shift = View(owner(shift), contiguous(()).broadcast_to(layout.shape))
    positions = View(Iota(source.shape), layout)
    return Gather(owner(source), Apply(ADD, layout.shape, positions.dtype, (positions, shift)))
