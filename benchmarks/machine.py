"""Describes the machine that a run of the benchmark is made on."""

import platform
import re
import sys
from importlib.metadata import distributions
from pathlib import Path

import glbackend as gl
from benchmarks.report import Run
from glbackend.core.driver_profile import usable_cores

_PACKAGES = re.compile(r"numpy|numexpr|torch|jax|onnxruntime|moderngl|cupy.*")


def empty_run(is_warm: bool) -> Run:
    """Start a run, with a description of the driver, the processor and the packages."""
    try:
        backend = gl.Backend("gl")
    except gl.ContextError as error:
        sys.exit(str(error))
    context = backend._engine.device.context
    cpu_info = Path("/proc/cpuinfo")
    model = cpu_info.exists() and re.search(r"model name\s*: (.*)", cpu_info.read_text())
    processor = f"{usable_cores()} cores of {model[1] if model else platform.machine()}"
    joint = ", a software renderer, on" if context.software else ", beside"
    found = sorted(
        {f"{d.name} {d.version}" for d in distributions() if _PACKAGES.fullmatch(d.name)}
    )
    versions = [f"OpenGL {context.gl.info['GL_VERSION']}", *found]
    versions += [] if is_warm else ["with no control of fresh pages"]
    kind = "software" if context.software else "hardware"
    return Run(kind, f"{backend.renderer}{joint} {processor}", ", ".join(versions), [], {})
