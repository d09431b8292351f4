"""The generated list of public names is current and whole, and each name has a docstring."""

import inspect
import re
from importlib import import_module

import pytest

import glbackend as gl
import glbackend.numpy as gnp
from tools import pages, write_reference
from tools.write_reference import NAMESPACES, NUMPY_SUBMODULES, exported, members, returned_classes

NUMPY_NAMESPACES = ["glbackend.numpy", *(f"glbackend.numpy.{name}" for name in NUMPY_SUBMODULES)]


def test_the_pages_are_not_stale():
    for path, text in write_reference.pages().items():
        assert path.read_text(encoding="utf-8") == text, "run python -m tools.write_reference"


@pytest.mark.parametrize("namespace", [*NAMESPACES, *NUMPY_NAMESPACES])
def test_a_namespaces_section_has_each_of_its_names(namespace):
    page = pages.REFERENCE / ("api.md" if namespace in NAMESPACES else "api-numpy.md")
    section = page.read_text(encoding="utf-8").split(f"\n## `{namespace}`\n")[1].split("\n## ")[0]
    listed = set(re.findall(r"(?m)(?:`|^)(\w+)[`(]", section))
    module = import_module(namespace)
    assert {x for x in module.__all__ if not inspect.ismodule(getattr(module, x))} <= listed


def test_each_exported_namespace_has_a_section():
    found = {
        value.__name__
        for module in (gl, gnp, gnp.lib, import_module("glbackend.onnx"))
        for name in module.__all__
        if inspect.ismodule(value := getattr(module, name))
    }
    without_a_list = {"glbackend.numpy.lib", "glbackend.numpy.testing"}
    assert found - {*NAMESPACES, *NUMPY_NAMESPACES} == without_a_list


@pytest.mark.parametrize("namespace", NAMESPACES)
def test_every_public_function_class_and_method_has_a_docstring(namespace):
    entries = exported(import_module(namespace))
    named = {x.name: x.value for x in entries if callable(x.value)}
    classes = [x for x in named.values() if inspect.isclass(x)]
    for kind in [*classes, *returned_classes(entries)]:
        named |= {f"{kind.__name__}.{x.name}": x.value for x in members(kind)}
    ours = {name: x for name, x in named.items() if name != "LinAlgError"}
    assert [name for name, x in ours.items() if not pages.summary(x)] == []


def test_a_signature_has_no_annotations_addresses_or_private_parameters():
    def method(self, x: int, /, kind=float, *, mode: str = "a", unset=object(), _own=0): ...  # noqa: B008

    assert pages.signature(method, is_method=True) == '(x, /, kind=float, *, mode="a", unset=...)'
