"""Tells the user when work runs on NumPy because it cannot run as a shader."""

import os
import warnings
from collections.abc import Sequence
from inspect import currentframe

from glbackend.core.dtypes import DOUBLES, DType
from glbackend.core.errors import FallbackError, FallbackWarning
from glbackend.graph import tracing
from glbackend.graph.nodes import Apply, Call, Node, host_dtype
from glbackend.kernels.host import Host
from glbackend.ops.casts import ASTYPE
from glbackend.ops.record import Op

_NARROWER = {"f": "gl.float32", "c": "gl.complex64"}


def is_upload(ops: Sequence[Op], result: DType) -> bool:
    """Tell whether `ops` only cast doubles to a dtype that shaders have, which is no fallback."""
    return result not in DOUBLES and all(op is ASTYPE for op in ops)


class Fallbacks:
    """One engine's reporter of fallbacks.

    It raises if strict, and else warns once for each reason.
    """

    def __init__(self, strict: bool) -> None:
        self.is_silent = False  # where everything runs on NumPy
        self.host_dtypes = DOUBLES  # those that no shader of this driver has
        self._strict = strict
        self._warned: set[object] = set()

    def report(self, name: str, reason: str, kind: object = None) -> None:
        """Report that `name` runs on NumPy. Reasons of the same `kind` share one warning."""
        if self.is_silent or tracing.is_portable():  # an export has rules of its own
            return
        if self._strict:
            raise FallbackError(f"{name} can only run on NumPy, and strict is set: {reason}")
        kind = reason if kind is None else kind
        if kind not in self._warned:
            warnings.warn(f"{name} runs on NumPy: {reason}", FallbackWarning, _caller_depth())
            self._warned.add(kind)

    def report_dtype(self, name: str, dtype: DType) -> None:
        """Report the fallback of `name`, if `dtype` is one that stays on the host."""
        if dtype in self.host_dtypes and not self.is_silent and dtype not in self._warned:
            advice = f"use {_NARROWER[dtype.kind]} to run on shaders"
            self.report(name, f"{dtype} needs doubles, which this driver lacks; {advice}", dtype)

    def report_no_shader(self, name: str, dtype: DType) -> None:
        if dtype in self.host_dtypes:
            self.report_dtype(name, dtype)
        else:
            self.report(name, f"{name} has no shader for {dtype}")

    def report_node(self, node: Node, doubles: bool) -> None:
        """Report the fallback of a new node, if one of its dtypes keeps it off the shaders."""
        dtype = host_dtype(node, doubles)
        if dtype is None:
            return
        if isinstance(node, Apply) and not is_upload([node.op], node.dtype):
            self.report_no_shader(node.op.name, dtype)
        elif isinstance(node, Call) and type(node.operation) is not Host:
            self.report_no_shader(node.operation.name, dtype)

    def report_failure(self, name: str, error: Exception) -> None:
        self.report(name, str(error).removesuffix("."), type(error))


def _caller_depth() -> int:
    """Find the `stacklevel` of the nearest frame outside this package."""
    package = os.path.dirname(os.path.dirname(__file__)) + os.sep
    frame, depth = currentframe(), 0
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, depth = frame.f_back, depth + 1
    return depth
