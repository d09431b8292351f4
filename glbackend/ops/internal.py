"""Ops that the library's own checks use. They are not in `OPS`, so users cannot name them."""

import numpy as np

from glbackend.core.dtypes import FLOAT32, Array
from glbackend.ops.comparison import always_bool
from glbackend.ops.record import NanRule, Op

_CUT_LOOP_MARK = 0x7FE9C3A5  # the NaN that shaders/lib/loops.glsl gives


def _is_cut_loop_mark(x: Array) -> Array:
    return np.asarray(x).view(np.uint32) == _CUT_LOOP_MARK


IS_CUT_LOOP_MARK = Op(
    "is_cut_loop_mark",
    "whether a driver cut short the loop that gave x",
    _is_cut_loop_mark,
    frozenset({FLOAT32}),
    nan=NanRule.OWN,
    result=always_bool,
)
