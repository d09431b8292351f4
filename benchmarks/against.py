"""Launch counts and speeds of this checkout beside another's, such as a release's."""

import argparse
import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.drivers.install import DRIVERS, environment
from benchmarks.tables import power, rounded, table
from benchmarks.timing import take_turns

_ROOT = Path(__file__).resolve().parents[1]


class Job(NamedTuple):
    workload: str
    size: int
    engine: str  # a checkout with no `gl.jit` runs a jitted engine eagerly

    def __str__(self) -> str:
        return f"{self.workload}{f', {power(self.size)}' if self.size else ''}, {self.engine}"


_COUNTED = [
    Job(name, size, "fragment-jit")
    for name, size in {
        "resnet-18": 0,
        "minilm": 0,
        "gray-scott": 256**2,
        "heat": 256**2,
        "softmax": 384**2,
        "layer-norm": 384**2,
    }.items()
]
_AGAINST_NUMPY = [
    Job("gray-scott", 256**2, "auto-jit"),
    *(Job(name, 0, f"{mode}-jit") for name in ("resnet-18", "minilm") for mode in ("auto", "cpu")),
    Job("trigonometric", 1 << 24, "cpu"),
]
_AGAINST_THE_OTHER = [
    Job("resnet-18", 0, "fragment-jit"),
    Job("minilm", 0, "fragment-jit"),
    Job("depthwise", 1 << 20, "fragment-jit"),
    Job("int8-matvec", 1 << 24, "fragment-jit"),
    *(
        Job(name, 1 << 22, "fragment")
        for name in ("gelu", "trigonometric", "photo", "black-scholes")
    ),
]
_BLUR = Job("blur", 512**2, "fragment")
_SWEEPS = [Job(f"sweep-{axis}", 1000**2, "fragment") for axis in ("columns", "rows")]


class Worker:
    """A process that runs benchmarks.worker with the glbackend of one checkout."""

    def __init__(self, checkout: Path, driver: str | None = None, **variables: str) -> None:
        variables |= {"BENCHMARK_CHECKOUT": str(checkout)} | (environment(driver) if driver else {})
        bypass = ["-m", "benchmarks.drivers.bypass"] if driver else []
        self._process = subprocess.Popen(
            [sys.executable, *bypass, "-m", "benchmarks.worker"],
            cwd=_ROOT,
            env=os.environ | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def ask(self, question: str, job: Job) -> Any:
        print(json.dumps([question, *job]), file=self._process.stdin, flush=True)
        if answer := self._process.stdout.readline():
            return json.loads(answer)
        sys.exit(f"cannot measure {job}")

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()


def _launches(checkouts: list[Path], arguments: argparse.Namespace) -> str:
    header, columns = ["launches"], []
    for driver in [None, *arguments.drivers]:
        for side, checkout in zip(("this", "other"), checkouts, strict=True):
            with Worker(checkout, driver) as worker:
                columns.append([worker.ask("launches", job) for job in _COUNTED])
            header.append(f"{side}, {driver}" if driver else side)
    return table(header, zip(_COUNTED, *columns, strict=True))


def _seconds(checkouts: list[Path], pairs: list[tuple[int, Job]], rounds: int) -> list[float]:
    """The time of each job, in the checkout of that number."""
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(checkout)) for checkout in checkouts]
        samplers = {
            pair: lambda pair=pair: workers[pair[0]].ask("seconds", pair[1]) for pair in pairs
        }
        return list(take_turns(samplers, rounds).values())


def _ratios(name: object, *seconds: float) -> list[object]:
    """A table's line: times in milliseconds, then the first of them over each of the others."""
    ratios = [rounded(seconds[0] / taken, 3) for taken in seconds[1:]]
    return [name, *(rounded(1e3 * taken, 3) for taken in seconds), *ratios]


def _against_numpy(checkouts: list[Path], arguments: argparse.Namespace) -> str:
    lines = []
    for job in _AGAINST_NUMPY:
        pairs = [(0, job._replace(engine="numpy")), (0, job), (1, job)]
        lines.append(_ratios(job, *_seconds(checkouts, pairs, arguments.rounds)))
    times = ["NumPy, ms", "this, ms", "other, ms"]
    return table(["speed against NumPy", *times, "this", "other"], lines)


def _against_the_other(checkouts: list[Path], arguments: argparse.Namespace) -> str:
    lines = [
        _ratios(job, *_seconds(checkouts, [(1, job), (0, job)], arguments.rounds))
        for job in _AGAINST_THE_OTHER
    ]

    def first_run(checkout: Path) -> float:
        with Worker(checkout, MESA_SHADER_CACHE_DISABLE="true") as worker:
            return worker.ask("first run", _BLUR)

    cold = take_turns({side: lambda side=side: first_run(checkouts[side]) for side in (1, 0)}, 3)
    lines.append(_ratios(f"{_BLUR}, first run, no shader cache", *cold.values()))
    return table(["speed against the other", "other, ms", "this, ms", "this"], lines)


def _sweeps(checkouts: list[Path], arguments: argparse.Namespace) -> str:
    lines = [
        _ratios(side, *_seconds([checkout], [(0, job) for job in _SWEEPS], arguments.rounds))
        for side, checkout in zip(("this", "other"), checkouts, strict=True)
    ]
    return table(["`v[i] += v[i - 1]`, 1000²", "by columns, ms", "by rows, ms", "ratio"], lines)


def main() -> None:
    parts = {
        "launches": _launches,
        "numpy": _against_numpy,
        "other": _against_the_other,
        "sweeps": _sweeps,
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks.against", description=__doc__)
    parser.add_argument("other", type=Path, metavar="CHECKOUT")
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument(
        "--drivers",
        nargs="+",
        choices=list(DRIVERS),
        default=[],
        help="also count launches on these stand-in drivers",
    )
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=7, metavar="N")
    arguments = parser.parse_args()
    if not (arguments.other / "glbackend").is_dir():
        parser.error(f"{arguments.other} is not a checkout of glbackend")
    for part in arguments.parts:
        print(parts[part]([_ROOT, arguments.other.resolve()], arguments), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
