"""The public function, which puts the runtime and a plan in one text."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from glbackend.webgl.manifest import manifest
from glbackend.webgl.self_check import self_check_plan
from glbackend.webgl.tracing import trace


def export_webgl(fn: Callable[..., Any], /, *example_inputs: Any) -> str:
    """The text of an ES module that runs `fn`'s shaders in WebGL 2. It needs no GL context.

    `fn` is called once, on tensors with the shapes and dtypes of `example_inputs`, and returns a
    tensor, or a tuple or list of them. Other tensors that it uses are embedded.

    The module exports `async load(webgl2Context?)`, which gives `{run(...typedArrays), dispose()}`.
    `run` returns `[{data, shape}, ...]`.

    Work on the inputs that only NumPy can do is a FallbackError, and reading their values, as a
    branch does, a ValueError.
    """
    described = {"selfCheck": self_check_plan(), **manifest(trace(fn, example_inputs))}
    plan = json.dumps(described, separators=(",", ":"))
    runtime = Path(__file__).with_name("runtime.js").read_text(encoding="utf-8")
    # With no "<", the comments in a user's kernel cannot end a <script> that holds the module.
    return "".join([runtime, "\nconst PLAN = ", plan.replace("<", "\\u003c"), ";\n"])
