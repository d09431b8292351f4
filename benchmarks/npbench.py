"""Runs NPBench's NumPy programs with only their import changed, and compares the results.

python -m benchmarks.npbench CHECKOUT [NAME ...], with a checkout of github.com/spcl/npbench.
With --rounds, each is then timed beside NumPy until its results are computed, as NPBench does.
"""

import argparse
import json
import statistics
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import glbackend as gl
import glbackend.numpy as gnp
from benchmarks.timing import clock, keep_memory_warm, take_turns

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
        start = clock()
        result = function(*[arrays.get(name, self._data[name]) for name in info["input_args"]])
        results = [*(result if isinstance(result, tuple) else [result]), *arrays.values()]
        if module is gnp:
            gl.realize(*results)
        seconds = clock() - start
        return [np.asarray(x) for x in results if x is not None], seconds

    def agrees(self, found: np.ndarray, expected: np.ndarray) -> bool:
        if (found.shape, found.dtype) != (expected.shape, expected.dtype):
            return False
        rtol, atol, norm_error = (self._info.get(*item) for item in TOLERANCES.items())
        if expected.dtype.kind not in "fc":
            return np.array_equal(found, expected)
        if np.allclose(found, expected, rtol, atol, equal_nan=True):
            return True
        return bool(np.linalg.norm(found - expected) < norm_error * np.linalg.norm(expected))


class Outcome(NamedTuple):
    agrees: bool
    on_shaders: bool  # no NumPy kernel ran
    ratio: float  # of our time to NumPy's
    line: str


def check(program: Program, mode: Any, rounds: int) -> Outcome:
    """Compare the results of a first run. The times are its own, or the median of `rounds` more."""
    expected, numpys_time = program.run(np)
    backend = gl.Backend(mode)
    with backend, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", gl.FallbackWarning)
        found, our_time = program.run(gnp)
        stats = backend.stats()
        if rounds:
            samplers = {module: lambda x=module: program.run(x)[1] for module in (np, gnp)}
            numpys_time, our_time = take_turns(samplers, rounds).values()
    backend.close()
    agrees = len(found) == len(expected) and all(map(program.agrees, found, expected))
    reasons = {
        str(x.message).partition(" runs on")[0] for x in caught if x.category is gl.FallbackWarning
    }
    ratio = our_time / numpys_time
    line = (
        f"{'agrees' if agrees else 'DIFFERS':8}{numpys_time:8.4f}{our_time:8.4f}{ratio:9.2f}"
        f"{stats.compiles:9}{stats.launches:9}{stats.cpu_kernels:9}  {', '.join(sorted(reasons))}"
    )
    return Outcome(agrees, not stats.cpu_kernels, ratio, line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("names", nargs="*", help="by default, all")
    parser.add_argument("--mode", choices=("gl", "auto", "cpu"), default="gl")
    parser.add_argument("--preset", default="S")
    parser.add_argument("--rounds", type=int, choices=range(100), default=0, metavar="N")
    given = parser.parse_intermixed_args()
    names = given.names or sorted(x.stem for x in (given.checkout / "bench_info").glob("*.json"))
    if not names:
        parser.error(f"{given.checkout} is no checkout of NPBench: it has no bench_info/*.json")
    keep_memory_warm()
    counts = f"{'compiles':>9}{'launches':>9}{'on NumPy':>9}"
    print(f"{'':26}{'NumPy, s':>16}{'ours, s':>8}{'ratio':>9}{counts}")
    outcomes = {}
    for name in names:
        program = Program(given.checkout, name, given.preset)
        outcomes[name] = check(program, given.mode, given.rounds)
        print(f"{name:26}{outcomes[name].line}", flush=True)
    right = sum(x.agrees for x in outcomes.values())
    on_shaders_only = sum(x.agrees and x.on_shaders for x in outcomes.values())
    print(f"{right} of {len(names)} give NumPy's results, {on_shaders_only} with no NumPy kernel")
    ratios = {name: x.ratio for name, x in outcomes.items()}
    worst = max(ratios, key=ratios.__getitem__)
    print(
        f"time against NumPy's: geometric mean {statistics.geometric_mean(ratios.values()):.2f}, "
        f"mean {statistics.mean(ratios.values()):.2f}, worst {ratios[worst]:.1f} ({worst})"
    )
    raise SystemExit(right != len(names))


if __name__ == "__main__":
    main()
