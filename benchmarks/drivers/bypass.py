"""Runs a script or a module, like `python`, without the parts of glbackend that need real values.

A stand-in driver computes nothing, so the self-check would fail, a timing would mean nothing, and
a download would hold stale memory. Here every download is zeros.
"""

import importlib
import pkgutil
import runpy
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import moderngl
import numpy as np

import glbackend


def _answering(answer: Callable[[Any], Any]) -> Callable[..., Any]:
    """Makes a timing of a device give `answer(device)`. It still runs, so its shaders compile."""

    def wrap(timing: Callable[..., Any]) -> Callable[..., Any]:
        def run_and_answer(device: Any, *arguments: Any, **options: Any) -> Any:
            timing(device, *arguments, **options)
            return answer(device)

        return run_and_answer

    return wrap


def _ignoring_values(self_check: Callable[..., Any]) -> Callable[..., None]:
    def compile_only(*arguments: Any) -> None:
        try:
            self_check(*arguments)
        except glbackend.ContextError as error:
            if isinstance(error.__cause__, glbackend.ShaderError):
                raise

    return compile_only


# What to wrap each of glbackend's functions of this name in.
_WRAPPERS = {
    "self_check": _ignoring_values,
    "doubles_pass": _answering(lambda device: True),
    "transfers_pass": _answering(lambda device: True),
    "flushes_doubles": _answering(lambda device: False),
    "compute_is_faster": _answering(lambda device: False),
    "measure_rates": _answering(lambda device: device.target.profile.rates),
}


def bypass() -> None:
    names = [found.name for found in pkgutil.walk_packages(glbackend.__path__, "glbackend.")]
    for module in list(map(importlib.import_module, names)):
        for name, wrap in _WRAPPERS.items():
            if callable(function := getattr(module, name, None)):
                setattr(module, name, wrap(function))

    read_into = moderngl.Framebuffer.read_into

    @wraps(read_into)
    def read_zeros(framebuffer: Any, into: Any, *arguments: Any, **options: Any) -> None:
        read_into(framebuffer, into, *arguments, **options)
        if not isinstance(into, moderngl.Buffer):
            np.frombuffer(into, np.uint8).fill(0)

    moderngl.Framebuffer.read_into = read_zeros
    if staging := sys.modules.get("glbackend.gpu.staging"):
        copy_out = staging.MappedBuffer.read

        @wraps(copy_out)
        def copy_zeros(buffer: Any, offset: int, dtype: Any, out: np.ndarray) -> None:
            copy_out(buffer, offset, dtype, out)
            out[...] = 0

        staging.MappedBuffer.read = copy_zeros
        staging.MappedBuffer.is_marked = lambda *_: False


def main() -> None:
    bypass()
    option, *rest = sys.argv[1:]
    if option == "-m":
        sys.argv = rest
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    elif option == "-c":
        sys.argv = [option, *rest[1:]]
        exec(rest[0], {"__name__": "__main__"})
    else:
        sys.argv = [option, *rest]
        sys.path.insert(0, str(Path(option).resolve().parent))
        runpy.run_path(option, run_name="__main__")


if __name__ == "__main__":
    main()
