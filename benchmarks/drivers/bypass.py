"""Runs a script or a module, like `python`, without the parts of glbackend that need real values.

A stand-in driver computes nothing, so the self-check would fail, a timing would mean nothing, and
a download would hold stale memory. Here every download is zeros.
"""

import importlib
import pkgutil
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import moderngl
import numpy as np

import glbackend

# What to call in place of each of glbackend's functions that has this name.
_REPLACEMENTS = {
    "compute_is_faster": lambda *_: False,
}


def _ignoring_values(self_check: Callable[..., Any]) -> Callable[..., None]:
    def compile_only(*arguments: Any) -> None:
        try:
            self_check(*arguments)
        except glbackend.ContextError as error:
            if isinstance(error.__cause__, glbackend.ShaderError):
                raise

    return compile_only


def bypass() -> None:
    for found in pkgutil.walk_packages(glbackend.__path__, "glbackend."):
        module = importlib.import_module(found.name)
        if callable(getattr(module, "self_check", None)):
            module.self_check = _ignoring_values(module.self_check)
        for name, replacement in _REPLACEMENTS.items():
            if callable(getattr(module, name, None)):
                setattr(module, name, replacement)

    read_into = moderngl.Framebuffer.read_into

    def read_zeros(framebuffer: Any, into: Any, *arguments: Any, **options: Any) -> None:
        read_into(framebuffer, into, *arguments, **options)
        if not isinstance(into, moderngl.Buffer):
            np.frombuffer(into, np.uint8).fill(0)

    moderngl.Framebuffer.read_into = read_zeros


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
