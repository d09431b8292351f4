"""Writes a saved model's TypeScript declarations, `model.d.ts`."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from string import Template

from glbackend.core.dtypes import FLOAT16, UINT8
from glbackend.graph.nodes import Node
from glbackend.webgl.objects import typed_array
from glbackend.webgl.pictures import is_picture
from glbackend.webgl.tracing import TracedModel, TracedShape

_FLOAT16 = '/// <reference lib="esnext.float16" />\n'
_RESERVED = re.compile(
    "break|case|catch|class|const|continue|debugger|default|delete|do|else|enum|export|extends"
    "|false|finally|for|function|if|import|in|instanceof|new|null|return|super|switch|this|throw"
    "|true|try|typeof|var|void|while|with"
)
_DRAW = """
  /** `runAsync`, which draws the first picture among the outputs and does not read it back. */
  draw(
    canvas: HTMLCanvasElement | OffscreenCanvas,
    ...inputs: Inputs | [NamedInputs]
  ): Promise<{}>;"""


def declarations(model: TracedModel) -> str:
    first = model.shapes[0]
    inputs, named = [], []
    for at, name in enumerate(model.input_names):
        kind = _input_type([shape.inputs[at] for shape in model.shapes])
        inputs.append(f"{_label(name, at)}: {kind}")
        named.append(f"{json.dumps(name)}: {kind}")
    drawn = {
        next(at for at, node in enumerate(shape.outputs) if is_picture(node))
        for shape in model.shapes
        if any(map(is_picture, shape.outputs))
    }
    has_halves = any(node.dtype == FLOAT16 for node in (*first.inputs, *first.outputs))
    template = Path(__file__).with_name("declarations.txt").read_text(encoding="utf-8")
    return Template(template).substitute(
        references=_FLOAT16 if has_halves else "",
        inputs=f"[{', '.join(inputs)}]",
        named=f"{{ {'; '.join(named)} }}",
        outputs=_outputs_type(first, drawn=set()),
        draw=_DRAW.format(_outputs_type(first, drawn)) if drawn else "",
    )


def _label(name: str, position: int) -> str:
    is_word = re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)
    return name if is_word and not _RESERVED.fullmatch(name) else f"input{position}"


def _input_type(nodes: Sequence[Node]) -> str:
    clamped = " | Uint8ClampedArray" if nodes[0].dtype == UINT8 else ""
    picture = " | TexImageSource" if any(map(is_picture, nodes)) else ""
    return f"Input<{typed_array(nodes[0].dtype)}{clamped}>{picture}"


def _outputs_type(shape: TracedShape, drawn: set[int]) -> str:
    types = [
        f"Tensor<{typed_array(node.dtype)}{' | null' if at in drawn else ''}>"
        for at, node in enumerate(shape.outputs)
    ]
    if not shape.is_named:
        return f"[{', '.join(types)}]"
    fields = [f"{json.dumps(x)}: {y}" for x, y in zip(shape.output_names, types, strict=True)]
    return f"{{ {'; '.join(fields)} }}"
