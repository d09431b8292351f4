"""Writes docs/reference/api.md and api-numpy.md, which list every public name.

Run it from the repository's root: python -m tools.write_reference
"""

import inspect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, get_args

import glbackend as gl
import glbackend.numpy as gnp
from tools.pages import REFERENCE, heading, quoted, signature, summary, table
from tools.where_it_runs import chapter_of

# Each namespace but NumPy's, with the page that explains it.
NAMESPACES = {
    "glbackend": "../tour.md",
    "glbackend.nn": "nn.md",
    "glbackend.ndimage": "ndimage.md",
    "glbackend.linalg": "linalg.md",
    "glbackend.fft": "fft.md",
    "glbackend.sparse": "sparse.md",
    "glbackend.random": "random.md",
    "glbackend.optim": "../guides/training.md",
    "glbackend.onnx": "../guides/onnx.md",
    "glbackend.onnx.backend": "../guides/onnx.md",
    "glbackend.compat": "compat.md",
}
NUMPY_SUBMODULES = ("linalg", "fft", "lib.stride_tricks", "random")

# The topics in order, each with the modules or packages that define its functions. Any other
# module is a topic of its own, after these.
TOPICS = {
    "Backends and evaluation": ["array", "api.evaluation", "api.inspection"],
    "Creation": ["api.creation", "api.ranges"],
    "Dtypes": ["api.data_types"],
    "Shapes and indexing": ["api.manipulation", "api.indexing", "linalg.matrices"],
    "Elementwise functions": ["api.elementwise", "api.special"],
    "Activations": ["api.activations"],
    "Quantized and fixed-point numbers": ["api.quantized"],
    "Reductions and running totals": ["api.statistical", "api.utility"],
    "Searching, sorting and sets": ["api.searching", "api.sorting", "api.sets"],
    "Products": ["api.linear_algebra", "linalg.products"],
    "Jit and loops": ["api.compilation", "api.callbacks", "loops"],
    "Gradients and mapping": ["transforms"],
    "Your own kernels": ["api.user_kernel"],
    "The web": ["webgl"],
    "Layers": ["nn.layers", "nn.attention", "nn.embedding", "nn.dropout"],
    "Convolution and pooling": ["nn.convolution", "nn.transposed", "nn.pooling"],
    "Softmax and normalization": ["nn.normalization", "nn.channel_norms"],
    "Padding and resampling": ["nn.padding", "nn.resizing", "nn.grid_sampling"],
    "Linear filters": ["ndimage.linear", "ndimage.gaussian_filters"],
    "Rank filters": ["ndimage.ranks"],
}
NEVER_CALLED = (gl.Tensor, gnp.ndarray, gnp.ufunc)  # only the library makes their instances
EVERYWHERE = (gl.Backend, gl.Tensor)  # every namespace returns these
PASSED_ON = (
    "(*arguments, **options)"  # such a method calls `glbackend.numpy`'s function of its name
)
NEWER_UFUNCS = (gnp.matvec, gnp.vecmat)  # which are plain functions before NumPy 2.2
FEW_FUNCTIONS = 16  # up to this many, one table reads better than topics

INTRODUCTION = """\
Every public name, with its signature and the first line of its docstring. `help()` has the rest.
[`glbackend.numpy`](api-numpy.md) has a page of its own.
"""
NUMPY_INTRODUCTION = """\
The names that [`glbackend.numpy`](../guides/porting.md) defines, with their signatures. Each does
what NumPy's of the same name does. A default of `...` means that the argument was not given.
[NumPy answers](where-it-runs.md#glbackendnumpy) for any other name. [api.md](api.md) lists the
other namespaces.
"""
NUMPY_ENDING = """\
## `glbackend.numpy.testing`

It has all the names of `numpy.testing`. Its assertions download the arrays that they are given.
"""


class Entry(NamedTuple):
    """A public function, class, method or property."""

    name: str
    value: Any
    method_of: type | None = None

    @property
    def call(self) -> str:
        """Write the name as it is used, with parameters if our own code declares them."""
        code = self.value.__init__ if inspect.isclass(self.value) else self.value
        if not is_ours(code) or self.value in NEVER_CALLED:
            return self.name
        parameters = signature(self.value, self.method_of is not None)
        if parameters == PASSED_ON and self.method_of in (gl.Tensor, gnp.ndarray):
            parameters = signature(getattr(gnp, self.value.__name__), is_method=True)
        return self.name + parameters


def is_ours(value: Any) -> bool:
    """Tell a function of this package from one of NumPy's or Python's, whose signatures vary."""
    function = inspect.unwrap(getattr(value, "__func__", value))
    return getattr(function, "__globals__", {}).get("__name__", "").startswith("glbackend")


def exported(module: ModuleType) -> list[Entry]:
    entries = [Entry(name, getattr(module, name)) for name in sorted(module.__all__, key=str.lower)]
    return [entry for entry in entries if not inspect.ismodule(entry.value)]


def members(kind: type) -> list[Entry]:
    """List the public methods and properties that a class has from this package."""
    found = {}
    for base in reversed(kind.__mro__):
        if base.__module__.startswith("glbackend"):
            found |= vars(base)
    return [
        Entry(name, getattr(kind, name), kind if inspect.isfunction(value) else None)
        for name, value in sorted(found.items(), key=lambda item: item[0].lower())
        if not name.startswith("_") or (name == "__call__" and value.__doc__)
        if isinstance(value, property | cached_property) or inspect.isroutine(getattr(kind, name))
    ]


def returned_classes(entries: list[Entry]) -> dict[type, list[str]]:
    """Find our classes that are not exported but returned, and the functions that return each."""
    found = defaultdict(list)
    classes = [entry.value for entry in entries if inspect.isclass(entry.value)]
    for name, value, _ in [*entries, *(member for kind in classes for member in members(kind))]:
        result = inspect.signature(value).return_annotation if inspect.isfunction(value) else None
        for kind in filter(inspect.isclass, [result, *get_args(result)]):
            if kind.__module__.startswith("glbackend") and kind not in (*classes, *EVERYWHERE):
                found[kind].append(name)
    return dict(sorted(found.items(), key=lambda item: item[0].__name__))


def topic_of(function: Any) -> str:
    module = function.__module__.removeprefix("glbackend.")
    for topic, sources in TOPICS.items():
        if module in sources or module.partition(".")[0] in sources:
            return topic
    return module.rpartition(".")[2].replace("_", " ").capitalize()


def described(column: str, entries: Iterable[Entry]) -> str:
    return table([column, "what it does"], [[f"`{x.call}`", summary(x.value)] for x in entries])


def function_tables(functions: list[Entry]) -> Iterator[str]:
    if len(functions) <= FEW_FUNCTIONS:
        yield described("function", functions)
        return
    topics = defaultdict(list)
    for entry in functions:
        topics[topic_of(entry.value)].append(entry)
    for topic in [*(x for x in TOPICS if x in topics), *sorted(topics.keys() - TOPICS)]:
        yield from (f"### {topic}", described("function", topics[topic]))


def class_section(kind: type, origin: str) -> Iterator[str]:
    yield f"### `{kind.__name__}`"
    yield f"{origin}{summary(kind)}"
    if fields := fields_of(kind):
        yield f"Fields: {quoted(fields)}."
    if own := members(kind):
        yield described("member", own)


def fields_of(kind: type) -> list[str]:
    names = getattr(kind, "_fields", None) or getattr(kind, "__dataclass_fields__", ())
    return [name for name in names if not name.startswith("_")]


def namespace_section(module: ModuleType) -> Iterator[str]:
    yield f"## `{module.__name__}`"
    yield f"{summary(module)} See [its page]({NAMESPACES[module.__name__]})."
    entries = exported(module)
    if constants := [entry.name for entry in entries if not callable(entry.value)]:
        yield f"Dtypes and constants: {quoted(constants)}."
    classes = [entry for entry in entries if inspect.isclass(entry.value)]
    if functions := [x for x in entries if callable(x.value) and x not in classes]:
        yield from function_tables(functions)
    errors = [entry for entry in classes if issubclass(entry.value, Exception)]
    for entry in classes:
        if entry not in errors:
            yield from class_section(entry.value, f"`{entry.call}`: " * ("(" in entry.call))
    records = []
    for kind, makers in returned_classes(entries).items():
        if members(kind) or not fields_of(kind):
            yield from class_section(kind, f"Returned by {quoted(makers)}. ")
        else:
            records.append([quoted(makers), quoted(fields_of(kind))])
    if records:
        yield from ("### Results with fields", table(["returned by", "fields"], sorted(records)))
    if errors:
        yield from ("### Errors", table(["class", "meaning"], map(error_row, errors)))


def error_row(entry: Entry) -> list[str]:
    if not entry.value.__module__.startswith("glbackend"):
        return [f"`{entry.name}`", "NumPy's own class."]
    return [f"`{entry.name}({entry.value.__base__.__name__})`", summary(entry.value)]


def main_page() -> str:
    links = [f"[`{name}`](#{name.replace('.', '')})" for name in NAMESPACES]
    parts = [heading("Public names", "write_reference"), INTRODUCTION, " · ".join(links)]
    for name in NAMESPACES:
        parts += namespace_section(import_module(name))
    return joined(parts)


def listing(entries: Iterable[Entry]) -> str:
    return "\n".join(["```text", *(entry.call for entry in entries), "```"])


def numpy_section(module: ModuleType) -> Iterator[str]:
    original = import_module(module.__name__.removeprefix("glbackend."))
    by_name, chapters, classes = defaultdict(list), defaultdict(list), []
    for entry in exported(module):
        if entry.value is getattr(original, entry.name, ...):
            by_name["NumPy's own objects"].append(entry.name)
        elif inspect.isclass(entry.value):
            classes.append(entry)
        elif isinstance(entry.value, gnp.ufunc) or entry.value in NEWER_UFUNCS:
            by_name["Instances of [`ufunc`](#ufunc)"].append(entry.name)
        elif not callable(entry.value):
            by_name["Objects to index"].append(entry.name)
        elif not is_ours(entry.value):
            by_name["NumPy answers for"].append(entry.name)
        else:
            chapters[chapter_of(entry.value) if module is gnp else ""].append(entry)
    yield f"## `{module.__name__}`"
    yield from (f"{label}: {quoted(names)}." for label, names in sorted(by_name.items()))
    for chapter, entries in sorted(chapters.items()):
        if chapter:
            yield f"### {chapter.capitalize().replace('Nan ', 'NaN ')}"
        yield listing(entries)
    for entry in classes:
        yield f"### `{entry.name}`"
        yield from numpy_class(entry, getattr(original, entry.name))


def numpy_class(entry: Entry, original: type) -> Iterator[str]:
    """List the members that a class shares with NumPy's, apart from those listed elsewhere."""
    shown = [member for member in members(entry.value) if hasattr(original, member.name)]
    if entry.value is gnp.ndarray:
        yield "It has the members of [`Tensor`](api.md#tensor), and adds or changes these."
        inherited = {member.call for member in members(gl.Tensor)}
        shown = [member for member in shown if member.call not in inherited]
    elif entry.value is gnp.random.RandomState:
        yield "Its methods are the module's functions above."
        shown = [member for member in shown if member.name not in gnp.random.__all__]
    yield listing([entry, *(x._replace(name=f"{entry.name}.{x.name}") for x in shown)])


def numpy_page() -> str:
    parts = [heading("The names of `glbackend.numpy`", "write_reference"), NUMPY_INTRODUCTION]
    for module in [gnp, *(import_module(f"glbackend.numpy.{name}") for name in NUMPY_SUBMODULES)]:
        parts += numpy_section(module)
    return joined([*parts, NUMPY_ENDING])


def joined(parts: Iterable[str]) -> str:
    return "\n\n".join(part.strip("\n") for part in parts) + "\n"


def pages() -> dict[Path, str]:
    return {REFERENCE / "api.md": main_page(), REFERENCE / "api-numpy.md": numpy_page()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
