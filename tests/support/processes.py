"""Runs Python in a process of its own, for what cannot be undone inside this one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
NO_DRIVER = {"__EGL_VENDOR_LIBRARY_FILENAMES": "/nonexistent"}
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def run_python(*arguments, cwd=ROOT, timeout=300, **environment):
    """The finished process, with its output as text."""
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "PYTHONPATH": str(ROOT), **environment},
        capture_output=True,
        text=True,
        timeout=timeout,
    )
