"""Draws each workload's speed against NumPy's."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.comparison import Row
from benchmarks.report import LARGE
from benchmarks.tables import power

_SERIES = {
    "gl-jit": ('gl.jit, mode "gl"', "o", "#0072b2"),
    "auto": ('eager, mode "auto"', "D", "#56b4e9"),
    "numexpr": ("numexpr", "v", "#999999"),
    "torch": ("PyTorch, eager", "s", "#e69f00"),
    "jax.jit": ("jax.jit", "^", "#009e73"),
    "torch-cuda": ("PyTorch CUDA", "P", "#d55e00"),
    "cupy": ("CuPy", "X", "#cc79a7"),
}


def draw_chart(rows: list[Row], title: str, path: Path) -> None:
    """One line a workload, at its largest size up to 2^24 elements."""
    by_size = sorted(rows, key=lambda row: row.size if row.size <= LARGE else 0)
    largest = {row.workload: row for row in by_size}
    shown = [largest[name] for name in dict.fromkeys(row.workload for row in rows)]
    figure = Figure(figsize=(8, 1.8 + 0.3 * len(shown)), layout="constrained")
    axes = figure.subplots()
    for engine, (label, marker, colour) in reversed(_SERIES.items()):
        points = [
            (row.resident["numpy"] / row.resident[engine], line)
            for line, row in enumerate(shown)
            if engine in row.resident
        ]
        if points:
            axes.scatter(*zip(*points, strict=True), label=label, marker=marker, color=colour)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(
        lambda speed, _: f"{speed:g}" if speed >= 1 else f"1/{1 / speed:g}"
    )
    left = axes.get_xlim()[0]
    axes.axvspan(left, 1, color="#f0f0f0", zorder=0)
    axes.set_xlim(left=left)
    axes.set_yticks(range(len(shown)), [f"{row.workload}, {power(row.size)}" for row in shown])
    axes.invert_yaxis()
    axes.grid(axis="y", color="#dddddd")
    axes.set_axisbelow(True)
    axes.set_xlabel("speed as a multiple of NumPy's, data resident; NumPy wins in the grey part")
    axes.set_title(title, fontsize=9, wrap=True)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, reverse=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
