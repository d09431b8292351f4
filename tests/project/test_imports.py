"""The package's imports: they point down its layers, and form no circle.

Every import statement counts, also one inside a function or under `if TYPE_CHECKING`.
"""

import ast
import graphlib
from functools import cache

import pytest

from tests.support.processes import ROOT

# A module may import its own layer and those on earlier rows, but no other on its own row.
LAYERS = [
    ["core"],
    ["ops"],
    ["kernels"],
    ["glsl", "cpu", "graph"],
    ["gpu"],
    ["runtime"],
    ["array"],
    ["tracer"],
    ["api"],
    ["loops"],
    ["ndimage", "linalg", "fft", "random", "optim", "pickling", "webgl"],
    ["nn"],
    ["transforms"],
    ["sparse"],
    ["numpy"],
    ["compat"],
    ["__init__"],
    ["qualification", "onnx"],
    ["__main__"],
]
ROW = {layer: row for row, layers in enumerate(LAYERS) for layer in layers}


@cache
def import_graph(root):
    """Map each module of the package in `root` to the modules that it imports."""
    paths = {}
    for path in (root / "glbackend").rglob("*.py"):
        name = ".".join(path.relative_to(root).with_suffix("").parts)
        paths[name.removesuffix(".__init__")] = path
    return {name: set(imported_by(path, paths)) for name, path in paths.items()}


def statements(node):
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):  # which cannot hold a statement
            yield child
            yield from statements(child)


def imported_by(path, modules):
    for node in statements(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in modules else node.module


def find_circle(root):
    try:
        graphlib.TopologicalSorter(import_graph(root)).prepare()
    except graphlib.CycleError as error:
        return error.args[1][::-1]
    return []


def layer_of(module):
    return [*module.split("."), "__init__"][1]


def test_imports_point_one_way_and_only_gpu_imports_moderngl():
    wrong = []
    for module, imports in import_graph(ROOT).items():
        for imported in imports:
            package, own, other = imported.partition(".")[0], layer_of(module), layer_of(imported)
            upwards = package == "glbackend" and other != own and ROW[other] >= ROW[own]
            if upwards or (package == "moderngl" and own != "gpu"):
                wrong.append(f"{module} imports {imported}")
    assert wrong == []


def test_no_modules_import_each_other_in_a_circle():
    assert " imports ".join(find_circle(ROOT)) == ""


@pytest.mark.parametrize(
    "closing",
    [
        "import glbackend.a",
        "from glbackend import a",
        "def f():\n    from glbackend.a import x",
        "if TYPE_CHECKING:\n    from glbackend.a import x",
    ],
)
def test_a_circle_is_found_however_it_is_closed(tmp_path, closing):
    (tmp_path / "glbackend" / "b").mkdir(parents=True)
    (tmp_path / "glbackend" / "a.py").write_text("from glbackend.b import y")
    (tmp_path / "glbackend" / "b" / "__init__.py").write_text(closing)
    assert set(find_circle(tmp_path)) == {"glbackend.a", "glbackend.b"}
