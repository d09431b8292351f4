"""The public functions, which put the runtime and a plan in one module."""

import inspect
import json
import os
import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from glbackend.webgl import folders
from glbackend.webgl.declarations import declarations
from glbackend.webgl.manifest import manifest
from glbackend.webgl.tracing import trace_model
from glbackend.webgl.weights import Weight, weight_files

# As base64 these are 400 MB of script. Chromium's longest string is 537 MB.
MAX_EMBEDDED_BYTES = 300_000_000

_RUNTIME_FILES = ("device", "watchdog", "passes", "inputs", "weights", "runtime")


def export_webgl(fn: Callable[..., Any], /, *example_inputs: Any) -> str:
    """Export `fn` as the text of an ES module that runs its shaders in WebGL 2.

    It needs no GL context. Other tensors that `fn` uses are embedded in the text; for large ones,
    for several shapes or for state, use `save_webgl`.

    Args:
        fn: is called once, and returns a tensor, or a tuple, list or dict of them.
        example_inputs: tensors, arrays or numbers, which fix the inputs' shapes and dtypes.

    Returns:
        A module that exports `async load(webgl2Context?)`, which gives a model. Its
        `run(...typedArrays)` returns `[{data, shape}, ...]`, and `dispose()` frees it.

    Raises:
        FallbackError: some work on the inputs can be done only by NumPy.
        ValueError: `fn` reads an input's values, as in a branch, or has state or too many weights.
    """
    names = _input_names(fn, len(example_inputs))
    plan, weights = manifest(trace_model(fn, [example_inputs], names, keeps_state=False))
    if (size := sum(weight.words.nbytes for weight in weights)) > MAX_EMBEDDED_BYTES:
        raise ValueError(
            f"a browser cannot load a module with {size / 1e6:,.0f} MB of weights in its text; "
            "use save_webgl, which writes them as binary files"
        )
    files = [
        {"base64": b64encode(content).decode(), "size": len(content), "pieces": pieces}
        for content, pieces in weight_files(weights)
    ]
    return _module(plan | {"files": files})


def save_webgl(
    folder: str | os.PathLike[str],
    fn: Callable[..., Any],
    /,
    *example_inputs: Any,
    more_shapes: Iterable[Sequence[Any]] = (),
) -> None:
    """Write `fn` as a model for a web page: `model.js`, `model.d.ts` and binary weight files.

    It needs no GL context. A captured tensor that `fn` writes is the model's state, which stays on
    the GPU between runs; the tensor itself does not change.

    Args:
        folder: where to write. A model saved there before is replaced, once the new one is whole.
        fn: returns a tensor, or a tuple, list or dict of them. It is called once for each shape,
            and again if it has state.
        example_inputs: tensors, arrays or numbers, which fix the inputs' shapes and dtypes.
        more_shapes: further tuples of example inputs, which share the weights and the state.

    Raises:
        FallbackError: some work on the inputs can be done only by NumPy.
        ValueError: `fn` reads an input's values, as a branch does, or changes Python's state.
        TypeError: the shapes differ in their inputs' or outputs' number, names or dtypes.
        FileExistsError: `folder` has a `model.js` or `model.d.ts` that you wrote or edited.
    """
    shapes = [example_inputs, *more_shapes]
    for examples in shapes:
        if not isinstance(examples, tuple | list):
            raise TypeError(
                "more_shapes must hold a tuple of example inputs for each shape, as in "
                f"[(x,), (y,)], not {type(examples).__name__}"
            )
    save_model(Path(folder), fn, shapes, _input_names(fn, len(example_inputs)))


def save_model(
    folder: Path, fn: Callable[..., Any], shapes: Sequence[Sequence[Any]], names: Sequence[str]
) -> None:
    """Save a model, given each shape's example inputs and a name for each input."""
    folders.saved_weights(folder)  # a refusal comes before the long work
    model = trace_model(fn, shapes, names, keeps_state=True)
    folders.replace_model(folder, _files(*manifest(model), declarations(model)))


def _files(
    plan: dict[str, Any], weights: Iterable[Weight], types: str
) -> Iterator[tuple[str, bytes | bytearray]]:
    """Make a saved model's files. The module is last, since it is what switches a page over."""
    files = []
    for content, pieces in weight_files(weights):
        # Named by content, so that no cache can give a new module old weights.
        name = f"weights-{sha256(content).hexdigest()[:16]}.bin"
        files.append({"name": name, "size": len(content), "pieces": pieces})
        yield name, content
    yield folders.DECLARATIONS, folders.stamped(types).encode()
    yield folders.MODULE, folders.stamped(_module(plan | {"files": files})).encode()


def runtime() -> str:
    """Join the runtime's files into one text, which reads PLAN and exports only `load`."""
    paths = (Path(__file__).with_name(f"{name}.js") for name in _RUNTIME_FILES)
    text = "\n".join(path.read_text(encoding="utf-8") for path in paths)
    joined = re.sub(r"^import .*\n|^export |^ *//.*\n", "", text, flags=re.MULTILINE)
    return f"export const load = (() => {{\n{joined}\nreturn load;\n}})();\n"


def _module(plan: dict[str, Any]) -> str:
    # With no "<", the comments in a user's kernel cannot end a <script> that holds the module.
    text = json.dumps(plan, separators=(",", ":")).replace("<", "\\u003c")
    return "".join([runtime(), "\nconst PLAN = ", text, ";\n"])


def _input_names(fn: Callable[..., Any], count: int) -> list[str]:
    """Name the inputs after `fn`'s parameters, and number any that are left over."""
    try:
        parameters = list(inspect.signature(fn).parameters.values())
    except ValueError:
        parameters = []
    names = [x.name for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)]
    for at in range(len(names), count):
        names.append(f"input{at}")
        while names[-1] in names[:-1]:
            names[-1] += "_"
    return names[:count]
