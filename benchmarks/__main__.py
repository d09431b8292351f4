"""Measures glbackend beside its peers: prints tables, writes JSON and draws the chart."""

import argparse
import json
import os
import sys
from importlib.metadata import distributions
from pathlib import Path

import glbackend as gl
from benchmarks.chart import draw_chart
from benchmarks.comparison import compare
from benchmarks.engines import ENGINES, open_engines
from benchmarks.networks import NETWORKS
from benchmarks.overheads import measure_overheads
from benchmarks.report import power, speed_table, target_table
from benchmarks.workloads import WORKLOADS

_PACKAGES = {"numpy", "numexpr", "torch", "jax", "moderngl"}


def main() -> None:
    workloads = {workload.name: workload for workload in WORKLOADS + NETWORKS}
    names = [*workloads, "overheads"]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=names, default=names)
    parser.add_argument("--engines", nargs="+", choices=list(ENGINES), default=list(ENGINES))
    parser.add_argument(
        "--sizes",
        nargs="+",
        type=int,
        choices=range(10, 27, 2),
        default=[10, 16, 20, 24, 26],
        help="numbers of elements, as powers of two",
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", type=Path, default=Path("out/benchmark.json"))
    parser.add_argument("--chart", type=Path, default=Path("docs/benchmark.png"))
    arguments = parser.parse_args()

    try:
        backend = gl.Backend("gl")
    except gl.ContextError as error:
        sys.exit(str(error))
    kind = "a software renderer" if backend._engine.device.context.software else "hardware"
    title = f"{backend.renderer}, {kind}, beside {os.cpu_count()} CPU cores"
    engines = open_engines(list(dict.fromkeys(["numpy", *arguments.engines])))

    rows = []
    for workload in (workloads[name] for name in arguments.workloads if name in workloads):
        for size in workload.sizes([1 << bits for bits in arguments.sizes]):
            print(f"measuring {workload.name} at {power(size)}", file=sys.stderr)
            rows.append(compare(workload, size, engines, arguments.rounds))
    overheads = measure_overheads(arguments.rounds) if "overheads" in arguments.workloads else {}

    versions = {d.name: d.version for d in distributions() if d.name in _PACKAGES}
    print(
        f"{title}\n{', '.join(f'{name} {version}' for name, version in sorted(versions.items()))}"
    )
    print(f"\nSpeed as a multiple of NumPy's, data resident:\n\n{speed_table(rows, False)}")
    print(f"\nThe same from NumPy arrays to a NumPy array:\n\n{speed_table(rows, True)}")
    print(f"\n{target_table(rows, overheads)}")
    run = {"renderer": title, "versions": versions, "overheads": overheads}
    arguments.json.parent.mkdir(parents=True, exist_ok=True)
    arguments.json.write_text(json.dumps({**run, "rows": [r._asdict() for r in rows]}, indent=1))
    if rows:
        draw_chart(rows, title, arguments.chart)


if __name__ == "__main__":
    main()
