"""Checks that need a tensor's values, such as that its indices are in range.

A check is computed along with a result. Every node made from that result inherits it, and reading
any of them raises if it failed.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from glbackend.core.dtypes import UINT8, DType
from glbackend.core.errors import ShaderError
from glbackend.graph import bounds, build, reductions, tracing
from glbackend.graph.nodes import Check, Node, Rule, owner, with_checks
from glbackend.ops.arithmetic import WHERE
from glbackend.ops.comparison import CLIP, EQUAL, MAXIMUM, NOT_EQUAL
from glbackend.ops.internal import IS_CUT_LOOP_MARK


class IndexInRange(NamedTuple):
    """The rule that indices fit an axis. A failed check's value is the bits of a bad index."""

    size: int
    axis: int
    dtype: DType

    def error(self, found: int) -> Exception:
        index = np.array(found, f"u{self.dtype.itemsize}").view(self.dtype)
        return index_error(int(index), self.size, self.axis)


class LoopsFinished(NamedTuple):
    """The rule that the driver ran every loop of a user's op or kernel to its end."""

    op: str

    def error(self, found: int) -> Exception:
        return ShaderError(
            f"the driver cut short a loop in {self.op}: it limits the iterations of one shader. "
            "Use fewer iterations, or spread them over several calls"
        )


class Requirement(NamedTuple):
    """A rule whose error does not depend on the value that broke it."""

    message: str
    kind: type[Exception] = ValueError

    def error(self, found: int) -> Exception:
        return self.kind(self.message)


def fitting(message: str) -> Requirement:
    """Make the rule that numbers must fit a dtype. Breaking it is an OverflowError."""
    return Requirement(message, OverflowError)


def index_error(index: int, size: int, axis: int) -> IndexError:
    return IndexError(f"index {index} is out of range for axis {axis}, of size {size}")


def checked_index(index: Node, safe: Node, size: int, axis: int) -> Node:
    """Attach a check to `safe`, the clamped form of `index`, that clamping changed nothing."""
    fits = build.elementwise(EQUAL, [index, safe])
    bits = build.cast(index, np.dtype(f"u{index.dtype.itemsize}"))
    rule = IndexInRange(size, axis, index.dtype)
    return _with_check(safe, rule, build.elementwise(WHERE, [fits, 0, bits]))


def checked_loops(result: Node, op: str) -> Node:
    """Attach a check to the float32 result of a user's op that no loop was cut short."""
    return checked(result, LoopsFinished(op), build.elementwise(IS_CUT_LOOP_MARK, [result]))


def narrowed(integers: Node, dtype: DType, message: str) -> Node:
    """Cast integers to a narrower dtype. One that does not fit raises OverflowError(message)."""
    result, (least, greatest) = build.cast(integers, dtype), bounds.limits(dtype)
    low, high = bounds.bounds_of(integers)
    if not integers.size or (least <= low and high <= greatest):
        return result
    if high < least or low > greatest:
        raise OverflowError(message)
    held = build.elementwise(CLIP, [integers, max(least, low), min(greatest, high)])
    return checked(result, fitting(message), build.elementwise(NOT_EQUAL, [held, integers]))


def checked(result: Node, rule: Rule, faults: Node) -> Node:
    """Attach a check to `result` that none of the bools `faults` is true."""
    return _with_check(result, rule, build.cast(faults, UINT8))


def checked_outputs(outputs: list[Node], were_cut: Node, kernel: str) -> list[Node]:
    """Attach a check to the outputs of a user's kernel that `were_cut` is zero everywhere."""
    check = _new_check(LoopsFinished(kernel), were_cut)
    for output in outputs:  # they are new, so they need no carrier, which would be a copy
        output.checks = output.checks | {check}
    return outputs


def waiting(checks: Iterable[Check]) -> list[Check]:
    """List the checks that have not passed, oldest first. A set's order would vary the plans."""
    return sorted([x for x in checks if not x.passed], key=lambda check: check.value.serial)


def values_of(nodes: Iterable[Node]) -> list[Node]:
    """List the values of the waiting checks that `nodes` carry."""
    carried = [check for node in nodes for check in node.checks]
    return [check.value for check in waiting(carried)] if carried else []


def merge_by_rule(checks: Iterable[Check]) -> frozenset[Check]:
    """Merge the waiting checks into one for each rule, which fails if any of them does."""
    by_rule: defaultdict[Rule, list[Check]] = defaultdict(list)
    for check in waiting(checks):
        by_rule[check.rule].append(check)
    return frozenset(
        Check(rule, reduce(_greater, [build.reshape(check.value, ()) for check in group]))
        if len(group) > 1
        else group[0]
        for rule, group in by_rule.items()
    )


def _greater(first: Node, second: Node) -> Node:
    return build.elementwise(MAXIMUM, [first, second])


def _new_check(rule: Rule, faults: Node) -> Check:
    flat = build.reshape(faults, (faults.size,))
    value = owner(reductions.reduce("check", MAXIMUM, flat, (0,), flat.dtype))
    value.checks = Node.checks  # or each check would keep all the earlier ones alive
    check = Check(rule, value)
    tracing.note_check(check)
    return check


def _with_check(node: Node, rule: Rule, faults: Node) -> Node:
    check = _new_check(rule, faults)
    carrier = with_checks(node, [check])
    carrier.origin |= check.value.origin
    return carrier
