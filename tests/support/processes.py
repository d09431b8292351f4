"""Runs Python in a process of its own, for what cannot be undone inside this one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
NO_DRIVER = {"__EGL_VENDOR_LIBRARY_FILENAMES": "/nonexistent"}
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def python_path(*folders):
    """Put `folders` before those of PYTHONPATH, which may hold moderngl."""
    return os.pathsep.join(filter(None, [*map(str, folders), os.environ.get("PYTHONPATH")]))


def run_python(*arguments, cwd=ROOT, timeout=300, paths=(ROOT,), **environment):
    """Run Python with `paths` ahead of the inherited ones, and capture its output as text."""
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "PYTHONPATH": python_path(*paths), **environment},
        capture_output=True,
        text=True,
        timeout=timeout,
    )
