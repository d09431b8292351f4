"""Runs NPBench's NumPy programs with only their import changed, and compares the results.

python -m benchmarks.npbench CHECKOUT [NAME ...], with a checkout of github.com/spcl/npbench.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import glbackend as gl
import glbackend.numpy as gnp

# NPBench's own rule: elements agree, or else the norm of the error is small.
TOLERANCES = {"rtol": 1e-5, "atol": 1e-8, "norm_error": 1e-5}


def load(path: Path, name: str, module: str) -> Callable[..., Any]:
    """The function `name` of a file, which imports `module` as `np`."""
    source = path.read_text(encoding="utf-8").replace(
        "import numpy as np", f"import {module} as np"
    )
    names: dict[str, Any] = {}
    exec(compile(source, path, "exec"), names)
    return names[name]


class Program:
    def __init__(self, checkout: Path, name: str, preset: str) -> None:
        info = json.loads((checkout / "bench_info" / f"{name}.json").read_text(encoding="utf-8"))
        self._info = info = info["benchmark"]
        self._folder = checkout / "npbench" / "benchmarks" / info["relative_path"]
        self._data = data = dict(info["parameters"][preset])
        if init := info.get("init"):
            make = load(self._folder / f"{info['module_name']}.py", init["func_name"], "numpy")
            made, names = make(*[data[x] for x in init["input_args"]]), init["output_args"]
            data.update(zip(names, made if len(names) > 1 else [made], strict=True))

    def run(self, module: Any) -> tuple[list[np.ndarray], float]:
        """What it returns and what it leaves in its array arguments, and the seconds it took."""
        info = self._info
        path = self._folder / f"{info['module_name']}_numpy.py"
        function = load(path, info["func_name"], module.__name__)
        arrays = {name: module.array(self._data[name]) for name in info["array_args"]}
        start = time.perf_counter()
        result = function(*[arrays.get(name, self._data[name]) for name in info["input_args"]])
        results = [*(result if isinstance(result, tuple) else [result]), *arrays.values()]
        values = [np.asarray(x) for x in results if x is not None]
        return values, time.perf_counter() - start

    def agrees(self, found: np.ndarray, expected: np.ndarray) -> bool:
        if (found.shape, found.dtype) != (expected.shape, expected.dtype):
            return False
        rtol, atol, norm_error = (self._info.get(*item) for item in TOLERANCES.items())
        if expected.dtype.kind not in "fc":
            return np.array_equal(found, expected)
        if np.allclose(found, expected, rtol, atol, equal_nan=True):
            return True
        return bool(np.linalg.norm(found - expected) < norm_error * np.linalg.norm(expected))


def check(program: Program, mode: Any) -> tuple[bool, bool, str]:
    """Whether the results agree, whether no NumPy kernel ran, and a line that says more."""
    expected, numpys_time = program.run(np)
    backend = gl.Backend(mode)
    with backend, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", gl.FallbackWarning)
        found, our_time = program.run(gnp)
    stats = backend.stats()
    backend.close()
    agrees = len(found) == len(expected) and all(map(program.agrees, found, expected))
    reasons = [
        str(x.message).partition(" runs on")[0] for x in caught if x.category is gl.FallbackWarning
    ]
    line = (
        f"{'agrees' if agrees else 'DIFFERS':8}{numpys_time:8.3f}{our_time:8.2f}"
        f"{stats.compiles:9}{stats.launches:9}{stats.cpu_kernels:9}  {', '.join(reasons)}"
    )
    return agrees, not stats.cpu_kernels, line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("names", nargs="*", help="by default, all")
    parser.add_argument("--mode", choices=("gl", "auto", "cpu"), default="gl")
    parser.add_argument("--preset", default="S")
    given = parser.parse_intermixed_args()
    names = given.names or sorted(x.stem for x in (given.checkout / "bench_info").glob("*.json"))
    if not names:
        parser.error(f"{given.checkout} is no checkout of NPBench: it has no bench_info/*.json")
    print(f"{'':26}{'NumPy, s':>16}{'ours, s':>8}{'compiles':>9}{'launches':>9}{'on NumPy':>9}")
    outcomes = []
    for name in names:
        agrees, on_shaders, line = check(Program(given.checkout, name, given.preset), given.mode)
        outcomes.append((agrees, agrees and on_shaders))
        print(f"{name:26}{line}", flush=True)
    right, on_shaders_only = map(sum, zip(*outcomes, strict=True))
    print(f"{right} of {len(names)} give NumPy's results, {on_shaders_only} with no NumPy kernel")
    raise SystemExit(right != len(names))


if __name__ == "__main__":
    main()
