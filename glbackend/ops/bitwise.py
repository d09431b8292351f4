"""Ops on the bits of integers, and on truth values."""

from collections.abc import Callable

import numpy as np

from glbackend.core.dtypes import ALL, BOOLS, INTEGERS, Array, DType
from glbackend.ops.comparison import always_bool
from glbackend.ops.record import NanRule, Op, define


def _bit_pattern(x: Array) -> Array:
    return x.view(f"u{x.itemsize}")


def _popcount(x: Array) -> Array:
    return np.bitwise_count(_bit_pattern(x))


def _count_leading_zeros(x: Array) -> Array:
    smeared = _bit_pattern(x)
    for step in range((4 * x.itemsize).bit_length()):
        smeared = smeared | (smeared >> (1 << step))
    return np.bitwise_count(~smeared)


def _bitwise(
    name: str,
    cpu: Callable[..., Array],
    dtypes: frozenset[DType] = INTEGERS | BOOLS,
    arity: int = 2,
    cost: int = 1,
) -> Op:
    return define(Op(name, cpu, dtypes, arity, nan=NanRule.OWN, cost=cost))


def _logical(name: str, cpu: Callable[..., Array], arity: int = 2) -> Op:
    return define(Op(name, cpu, ALL, arity, nan=NanRule.OWN, cost=2, result=always_bool))


BITWISE_AND = _bitwise("bitwise_and", np.bitwise_and)
BITWISE_OR = _bitwise("bitwise_or", np.bitwise_or)
BITWISE_XOR = _bitwise("bitwise_xor", np.bitwise_xor)
BITWISE_INVERT = _bitwise("bitwise_invert", np.invert, arity=1)
BITWISE_LEFT_SHIFT = _bitwise("bitwise_left_shift", np.left_shift, INTEGERS, cost=4)
BITWISE_RIGHT_SHIFT = _bitwise("bitwise_right_shift", np.right_shift, INTEGERS, cost=4)
COUNT_LEADING_ZEROS = _bitwise(
    "count_leading_zeros", _count_leading_zeros, INTEGERS, arity=1, cost=12
)
POPCOUNT = _bitwise("popcount", _popcount, INTEGERS, arity=1, cost=14)

LOGICAL_AND = _logical("logical_and", np.logical_and)
LOGICAL_OR = _logical("logical_or", np.logical_or)
LOGICAL_XOR = _logical("logical_xor", np.logical_xor)
LOGICAL_NOT = _logical("logical_not", np.logical_not, arity=1)
