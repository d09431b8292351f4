"""Prints the driver, its limits and a self-test, for a bug report. Fails on a wrong value."""

import argparse
import json
import platform
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

import glbackend as gl
from glbackend.core.dtypes import NARROW
from glbackend.qualification.full import Findings, qualify, report
from glbackend.qualification.progress import save_whole

_LIMITS = {
    "texture side": "GL_MAX_TEXTURE_SIZE",
    "texture units": "GL_MAX_TEXTURE_IMAGE_UNITS",
    "render targets": "GL_MAX_DRAW_BUFFERS",
    "uniform components": "GL_MAX_FRAGMENT_UNIFORM_COMPONENTS",
}


def _checks() -> Iterator[tuple[str, bool]]:
    """Yield each quick check's name, and whether the default backend passes it."""
    for dtype in sorted(NARROW, key=str):
        patterns = np.random.default_rng(0).integers(2 if dtype.kind == "b" else 256, size=420)
        table = patterns.astype(np.uint8).view(dtype).reshape(-1, 5)
        yield f"{dtype} transpose", gl.asarray(table).T.numpy().tobytes() == table.T.tobytes()

    values = np.linspace(0.01, 80, 1001, dtype=np.float32)
    for name in ("exp", "log", "tanh", "sqrt", "sin"):
        exact = getattr(np, name)(values.astype(np.float64))
        error = np.abs(getattr(gl, name)(gl.asarray(values)).numpy() - exact)
        yield name, bool(np.all(error <= 4 * np.spacing(np.abs(exact).astype(np.float32))))

    special = gl.asarray([np.nan, np.inf, 1.0])
    yield "NaN", np.array_equal((special - special).numpy(), [np.nan, np.nan, 0], equal_nan=True)
    yield "rounding between ops", ((gl.asarray([1.0]) + 1e8) - 1e8).tolist() == [0]
    yield "division", (gl.asarray([165.0, 91.0]) / gl.asarray([15.0, 7.0])).tolist() == [11, 13]
    integers = gl.asarray([16777217, 2**31 - 1], gl.int32)
    yield "integers", (integers + 2).tolist() == [16777219, 1 - 2**31]
    yield "totals", integers.sum().item() == 2**31 + 2**24


def _arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m glbackend", description=__doc__)
    parser.add_argument(
        "--full",
        action="store_true",
        help="check every op and every kind of kernel, and measure speed: a few minutes",
    )
    parser.add_argument(
        "--only",
        nargs="+",
        default=[],
        metavar="TEXT",
        help='with --full, only the checks whose names contain this: "exp-", "matmul", "speed"',
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write JSON, as it goes")
    arguments = parser.parse_args(argv)
    if arguments.only and not arguments.full:
        parser.error("--only needs --full")
    try:
        if arguments.json:  # so that a bad path fails now, not minutes later
            _save(arguments.json, {"finished": False, "passed": False})
    except OSError as error:
        parser.error(f"cannot write {arguments.json}: {error.strerror}")
    return arguments


def _save(path: Path, record: dict[str, Any]) -> None:
    """Write the record so far. A pipe or a terminal gets only the finished one."""
    text = json.dumps(record, indent=1)
    if not (path.is_fifo() or path.is_char_device()):
        save_whole(path, text)
    elif record["finished"]:
        path.write_text(text)


def _open() -> tuple[gl.Backend, dict[str, str]]:
    """Open a backend, on shaders if there is a driver, and collect the facts about the driver."""
    try:
        backend = gl.Backend("gl", strict=True)
    except gl.ContextError as error:
        facts = {"renderer": "none, so every kernel runs on NumPy", "cause": str(error)}
        return gl.Backend("cpu"), facts
    device = backend._engine.device
    assert device is not None
    info, profile = device.context.gl.info, device.target.profile
    subnormals = "flushed" if profile.flushes_doubles else "kept"
    return backend, {
        "renderer": f"{backend.renderer} ({info['GL_VENDOR']})",
        "software": "yes" if device.context.software else "no",
        "GL version": info["GL_VERSION"],
        "limits": ", ".join(f"{name} {info[key]}" for name, key in _LIMITS.items()),
        "launch": "compute" if device.target.compute else "fragment",
        "doubles": f"yes, with subnormals {subnormals}" if profile.doubles else "no sound ones",
    }


def main(argv: list[str] | None = None) -> int:
    arguments = _arguments(argv)
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "moderngl", "glcontext"))
    versions = f"glbackend {gl.__version__} on Python {platform.python_version()}, {packages}"
    backend, driver = _open()
    has_driver = backend.renderer is not None
    facts = {"system": platform.platform(), **driver}
    print(versions, *(f"{name}: {fact}" for name, fact in facts.items()), sep="\n")
    with backend:
        results = dict(_checks())
    backend.close()
    failed = [name for name, passed in results.items() if not passed]
    outcome = f"FAILED: {', '.join(failed)}" if failed else f"passed all {len(results)} checks"
    print(f"self-test on {'shaders' if has_driver else 'NumPy'}: {outcome}", flush=True)

    record: dict[str, Any] = {"versions": versions, **facts, "self-test": results}
    is_right = not failed

    def save_so_far(findings: Findings) -> None:
        if arguments.json:
            unfinished = {"full": findings.as_json(), "finished": False, "passed": False}
            _save(arguments.json, record | unfinished)

    if arguments.full and has_driver:
        findings = qualify(arguments.only, save_so_far)
        print(*report(findings), sep="\n")
        record["full"] = findings.as_json()
        is_right = is_right and bool(findings.passed) and not findings.failed
    elif arguments.full:
        print("full check: FAILED, since there is no working driver to check")
        is_right = False
    if arguments.json:
        _save(arguments.json, record | {"finished": True, "passed": is_right})
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
