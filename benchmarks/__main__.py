"""Measures glbackend beside its peers: prints tables and writes JSON."""

import argparse
import sys
from pathlib import Path

from benchmarks.comparison import compare
from benchmarks.engines import ENGINES, open_engines
from benchmarks.imported import measure_imported
from benchmarks.machine import empty_run
from benchmarks.networks import NETWORKS
from benchmarks.overheads import measure_overheads
from benchmarks.report import details
from benchmarks.tables import power
from benchmarks.timing import keep_memory_warm
from benchmarks.workloads import PICTURES, WORKLOADS
from glbackend.qualification.progress import with_progress

_DEFAULT_ENGINES = {
    "software": "gl gl-jit auto auto-jit cpu cpu-jit bare numexpr torch jax.jit",
    "hardware": "gl gl-jit auto fragment-jit compute-jit bare jax.jit torch-cuda cupy",
}
_DEFAULT_SIZES = {"software": [16, 20, 24], "hardware": [20, 24]}


def _arguments(workloads: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    workloads = [*workloads, "onnx"]
    choices = [*workloads, "overheads"]
    parser.add_argument("--workloads", nargs="+", choices=choices, default=workloads)
    parser.add_argument("--engines", nargs="+", choices=list(ENGINES))
    parser.add_argument(
        "--sizes",
        nargs="+",
        type=int,
        choices=range(10, 27),
        help="numbers of elements, as powers of two",
    )
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=5, metavar="N")
    parser.add_argument("--json", type=Path, default=Path("out/benchmark.json"))
    parser.add_argument("--chart", type=Path, help="also draw the speeds in this PNG file")
    return parser.parse_args()


def main() -> int:
    workloads = {workload.name: workload for workload in WORKLOADS + PICTURES + NETWORKS}
    arguments = _arguments(list(workloads))
    run = empty_run(keep_memory_warm())
    names = arguments.engines or _DEFAULT_ENGINES[run.kind].split()
    engines = open_engines(list(dict.fromkeys(["numpy", *names])))
    is_hardware = run.kind == "hardware"

    jobs = []
    for workload in (workloads[name] for name in arguments.workloads if name in workloads):
        bits = arguments.sizes or _DEFAULT_SIZES[run.kind]
        if is_hardware and not arguments.sizes and workload.name in ("copy", "gelu"):
            bits = [*bits, 26]  # a GPU's bandwidth shows only where the call's own cost is small
        jobs += [(workload, n) for n in workload.sizes([1 << b for b in bits], is_hardware)]
    for workload, size in with_progress(jobs, lambda job: f"{job[0].name}, {power(job[1])}"):
        run.rows.append(compare(workload, size, engines, arguments.rounds))
        run.save(arguments.json)  # so that a run that is cut short is not lost
    if "onnx" in arguments.workloads:
        run = run._replace(imported=measure_imported(arguments.rounds))
        run.save(arguments.json)
    if "overheads" in arguments.workloads:
        run.overheads.update(measure_overheads(arguments.rounds))
        run.save(arguments.json)

    print(details(run))
    if arguments.chart and run.rows:
        from benchmarks.chart import draw_chart  # which needs Matplotlib

        draw_chart(run.rows, run.machine, arguments.chart)
    for row in run.rows:
        for engine, cause in row.failures.items():
            print(f"FAILED {engine} on {row.workload}, {power(row.size)}: {cause}", file=sys.stderr)
    return 1 if any(row.failures for row in run.rows) else 0


if __name__ == "__main__":
    sys.exit(main())
