"""The project's own shape: its package and its diagnostic command."""

import configparser
import shutil
import zipfile

from tests.support.processes import NO_DRIVER, ROOT, linux_only, run_python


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
    assert wheel.stat().st_size < 1_500_000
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
