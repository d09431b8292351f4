"""A run of the benchmark as Markdown, in the form that the README and the docs hold."""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks.comparison import BURST, Row
from benchmarks.imported import Imported, imported_table
from benchmarks.tables import power, rounded, table
from benchmarks.workloads import PICTURES
from glbackend.qualification.progress import save_whole

LARGE = 1 << 24

# The README's few rows, which include losses, and its columns.
_HEADLINE_ROWS = [
    ("gelu", LARGE),
    ("sum", LARGE),
    ("gray-scott", None),
    ("resnet-18", None),
]
_HEADLINE_ENGINES = {
    "software": ["gl", "gl-jit", "auto-jit", "torch", "jax.jit"],
    "hardware": ["gl", "gl-jit", "torch-cuda", "cupy", "jax.jit"],
}
# Each rate's workload, unit, and amount of work from the number of elements.
_RATES: list[tuple[str, str, Callable[[int], float]]] = [
    ("copy", "GB/s", lambda size: 8e-9 * size),
    ("gelu", "GB/s", lambda size: 8e-9 * size),
    ("matmul", "GFLOP/s", lambda size: 2e-9 * size**1.5),
]


class Run(NamedTuple):
    kind: str  # "software" or "hardware"
    machine: str
    versions: str
    rows: list[Row]
    overheads: dict[str, float]
    imported: Sequence[Imported] = ()

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        rows = [row._asdict() for row in self.rows]
        save_whole(path, json.dumps(self._asdict() | {"rows": rows}, indent=1))

    @staticmethod
    def load(path: Path) -> "Run":
        saved = json.loads(path.read_text())
        saved["imported"] = [Imported(*row) for row in saved.get("imported", [])]
        return Run(**saved | {"rows": [Row(**row) for row in saved["rows"]]})


def headline(run: Run) -> str:
    rows = [
        row
        for name, size in _HEADLINE_ROWS
        for row in run.rows
        if row.workload == name and size in (row.size, None)
    ]
    engines = [name for name in _HEADLINE_ENGINES[run.kind] if name in _engines(rows)]
    return f"{run.machine}:\n\n{_speeds(rows, engines, lambda row: row.resident)}"


def details(run: Run) -> str:
    parts = [f"{run.machine}; {run.versions}."]
    engines = _engines(run.rows)
    pictures = [row for row in run.rows if row.workload in [x.name for x in PICTURES]]
    if others := [row for row in run.rows if row not in pictures]:
        parts += ["Latency, of one call and its wait. Speed as a multiple of NumPy's:"]
        parts += [_speeds(others, engines, lambda row: row.resident)]
        parts += [f"Throughput, of {BURST} calls and one wait. Speed as a multiple of NumPy's:"]
        parts += [_speeds(others, engines, lambda row: row.queued)]
    if pictures:
        parts += [
            "`gl.ndimage` on a float32 picture of 2048 x 2048, as a multiple of SciPy's speed:"
        ]
        parts += [_beside_scipy(pictures)]
    if rates := _rates(run.rows, engines):
        parts += ["Throughput as rates. Bytes are those read and written:"]
        parts += [table(["workload", "elements", "unit", "numpy", *engines], rates)]
    if moved := [row for row in run.rows if row.round_trip and row.size >= 1 << 20]:
        engines = [name for name in engines if any(name in row.round_trip for row in moved)]
        parts += ["Speed as a multiple of NumPy's, from NumPy arrays to a NumPy array:"]
        parts += [_speeds(moved, engines, lambda row: row.round_trip)]
    if run.imported:
        parts += ["Published ONNX models, from NumPy arrays to NumPy arrays:"]
        parts += [imported_table(run.imported)]
    if run.overheads:
        parts += [
            table(["overhead", "ratio"], ([k, rounded(v, 3)] for k, v in run.overheads.items()))
        ]
    return "\n\n".join(parts)


def _engines(rows: Iterable[Row]) -> list[str]:
    names = (name for row in rows for name in [*row.resident, *row.failures])
    return [name for name in dict.fromkeys(names) if name != "numpy"]


def _speeds(
    rows: list[Row],
    engines: list[str],
    times: Callable[[Row], dict[str, float]],
    peer: str = "NumPy",
    footer: Iterable[list[str]] = (),
) -> str:
    lines = []
    for row in rows:
        unit = row.resident["numpy"]
        cells = {name: rounded(unit / taken, 2) for name, taken in times(row).items()}
        cells |= dict.fromkeys(row.failures, "failed")
        speeds = [cells.get(name, "") for name in engines]
        lines.append([row.workload, power(row.size), rounded(1000 * unit, 3), *speeds])
    return table(["workload", "elements", f"{peer}, ms", *engines], [*lines, *footer])


def _beside_scipy(rows: list[Row]) -> str:
    engines = _engines(rows)
    means = [
        rounded(geometric_mean(row.resident["numpy"] / row.resident[name] for row in rows), 2)
        if all(name in row.resident for row in rows)
        else ""
        for name in engines
    ]
    last = ["geometric mean", "", "", *means]
    return _speeds(rows, engines, lambda row: row.resident, "SciPy", [last])


def _rates(rows: list[Row], engines: list[str]) -> list[list[str]]:
    lines = []
    for workload, unit, work in _RATES:
        if sizes := [row for row in rows if row.workload == workload]:
            row = max(sizes, key=lambda row: row.size)
            cells = {name: rounded(work(row.size) / t, 3) for name, t in row.queued.items()}
            rates = [cells.get(name, "") for name in ["numpy", *engines]]
            lines.append([workload, power(row.size), unit, *rates])
    return lines
