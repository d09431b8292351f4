"""The project's own shape: its layers, its package and its diagnostic command."""

import ast
import configparser
import graphlib
import shutil
import zipfile

import glbackend as gl
from tests.support.processes import NO_DRIVER, ROOT, linux_only, run_python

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


def runtime_imports(node):
    """The modules imported under `node`, apart from those that only type checkers see."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from runtime_imports(child)


def test_imports_point_one_way_and_only_gpu_imports_moderngl():
    wrong = []
    for path in (ROOT / "glbackend").rglob("*.py"):
        layer = path.relative_to(ROOT / "glbackend").parts[0].removesuffix(".py")
        for module in runtime_imports(ast.parse(path.read_text(encoding="utf-8"))):
            package, imported, *_ = *module.split("."), "__init__"
            imported = "__init__" if imported in gl.__all__ and imported not in ROW else imported
            imported = imported if imported in ROW else "__init__"  # a name that it exports
            upwards = package == "glbackend" and imported != layer and ROW[imported] >= ROW[layer]
            if upwards or (package == "moderngl" and layer != "gpu"):
                wrong.append(f"{path.relative_to(ROOT)} imports {module}")
    assert wrong == []


def test_no_modules_import_each_other_in_a_circle():
    paths = [path for path in (ROOT / "glbackend").rglob("*.py") if path.stem != "__init__"]
    modules = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in paths}
    imports = {}
    for module, path in modules.items():
        names = set(runtime_imports(ast.parse(path.read_text(encoding="utf-8"))))
        imports[module] = modules.keys() & (names | {name.rpartition(".")[0] for name in names})
    assert set(graphlib.TopologicalSorter(imports).static_order()) == set(modules)


def test_setup_lists_every_package():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    folders = [path.parent.relative_to(ROOT) for path in (ROOT / "glbackend").rglob("__init__.py")]
    expected = {".".join(folder.parts) for folder in folders} | {"glbackend.shaders"}
    assert set(setup["options"]["packages"].split()) == expected


def test_the_wheel_holds_every_file_and_runs_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("glbackend", "shaders"):
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    files = [path.relative_to(source) for path in source.rglob("*") if path.is_file()]
    for name in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    built = run_python("-c", build, cwd=source)
    assert built.returncode == 0, built.stderr
    (wheel,) = (source / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    for file in files:
        assert (site / ("glbackend" if file.parts[0] == "shaders" else "") / file).is_file()
    assert wheel.stat().st_size < 1_400_000
    report = run_python("-m", "glbackend", cwd=site, paths=[site])
    assert "passed all" in report.stdout, report.stderr


def test_the_diagnostic_names_the_renderer_and_passes(new_backend):
    report = run_python("-m", "glbackend").stdout
    for expected in (new_backend().renderer, "software:", "GL version:", "shaders: passed all"):
        assert expected in report


@linux_only
def test_with_no_driver_the_diagnostic_says_what_to_install():
    report = run_python("-m", "glbackend", **NO_DRIVER).stdout
    assert "libegl-mesa0" in report
    assert "NumPy: passed all" in report
