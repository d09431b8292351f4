"""Saves an ONNX model for a web page, with the shapes that a command line gives."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from glbackend.core.dtypes import Array
from glbackend.core.layout import Shape
from glbackend.onnx.decoder import IDS, Decoder, cache_names
from glbackend.onnx.model import Model
from glbackend.onnx.reading import Port, shape_text
from glbackend.webgl.export import save_model

_PROMPT_BLOCK = 16  # the tokens that a saved decoder takes at once, unless --shape says otherwise


def save_for_web(model: Model, folder: Path, options: Sequence[str]) -> list[list[Shape]]:
    """Save a model for the NAME=SIZES `options`, and list the inputs' shapes of each variant."""
    examples = [_examples(model.inputs, given) for given in _alternatives(model.inputs, options)]
    save_model(folder, model, examples, [port.name for port in model.inputs])
    return [[x.shape for x in inputs] for inputs in examples]


def is_decoder(model: Model, options: Sequence[str]) -> bool:
    """Tell whether the model has a cache of open length, and no option fixes it."""
    pasts = cache_names(model)
    is_open = any(
        not isinstance(x.shape[2], int)
        for x in model.inputs
        if x.name in pasts and len(x.shape or ()) == 4 and x.shape
    )
    return is_open and all(option.startswith(f"{IDS}=") for option in options)


def save_decoder(decoder: Decoder, folder: Path, options: Sequence[str]) -> list[list[Shape]]:
    """Save a model from tokens to logits, whose cache is its state. It always takes one token."""
    ports = [port for port in decoder.model.inputs if port.name == IDS]
    options = options or [f"{IDS}=1,{min(_PROMPT_BLOCK, decoder.max_length)}"]
    blocks = [_examples(ports, given)[0] for given in _alternatives(ports, options)]
    examples = {x.shape: [x] for ids in blocks for x in (ids, ids[..., :1])}
    if len({shape[:1] for shape in examples}) > 1:
        raise ValueError("a decoder's shapes must all have one batch size")
    save_model(folder, lambda ids: {"logits": decoder(ids)}, list(examples.values()), [IDS])
    return [[shape] for shape in examples]


def _alternatives(inputs: Sequence[Port], options: Sequence[str]) -> list[dict[str, Shape]]:
    """Parse the options into one dict for each variant, of the sizes of inputs and named axes."""
    names = [port.name for port in inputs]
    axes = sorted({size for port in inputs for size in port.shape or () if isinstance(size, str)})
    given: dict[str, list[Shape]] = {}
    for option in options:
        name, _, text = option.rpartition("=")
        if not name or not re.fullmatch(r"( *\d+ *(,|$))*", text) or not (text or name in names):
            raise ValueError(f"--shape takes NAME=SIZES, as in input_ids=1,32, not {option!r}")
        if name not in (*names, *axes):
            raise ValueError(f"{name!r} is none of the inputs {names} or their axes {axes}")
        sizes = tuple(map(int, re.findall(r"\d+", text)))
        given.setdefault(name, []).extend([sizes] if name in names else [(x,) for x in sizes])
    count = max(map(len, given.values()), default=1)
    for name, shapes in given.items():
        if len(shapes) not in (1, count):
            raise ValueError(f"give {name} once, or once for each of the {count} shapes")
    return [{name: x[at % len(x)] for name, x in given.items()} for at in range(count)]


def _examples(inputs: Sequence[Port], given: dict[str, Shape]) -> list[Array]:
    """Make an example of each input. One with no given shape takes its named axes from others."""
    names = {port.name for port in inputs}
    known = {
        axis: size
        for port in reversed(inputs)
        for axis, size in zip(port.shape or (), given.get(port.name, ()), strict=False)
        if isinstance(axis, str)
    }
    for axis in given.keys() - names:
        if known.setdefault(axis, given[axis][0]) != given[axis][0]:
            raise ValueError(f"{axis} is given as both {known[axis]} and {given[axis][0]}")
    examples = []
    for name, dtype, declared in inputs:
        sizes = [known.get(x) if isinstance(x, str) else x for x in declared or ()]
        shape = given.get(name, tuple(size for size in sizes if size is not None))
        if name not in given and (declared is None or None in sizes):
            text = "" if declared is None else f" {shape_text(declared)}"
            raise ValueError(f"the shape{text} of input {name!r} is open: add --shape {name}=SIZES")
        if dtype is None:
            raise ValueError(f"the model does not declare the dtype of input {name!r}")
        examples.append(np.broadcast_to(np.zeros((), dtype), shape))
    return examples
