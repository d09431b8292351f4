"""Markdown tables of a run, and how it stands against the project's targets."""

from collections.abc import Iterable, Iterator
from statistics import geometric_mean

from numpy import format_float_positional

from benchmarks.comparison import LARGE, Row
from benchmarks.workloads import CHAINS

_OVERHEAD_LIMITS = {
    "a broadcast row": ("against a contiguous operand", 1.5),
    "a broadcast column": ("against a contiguous operand", 1.5),
    "an aligned slice": ("against a contiguous operand", 1.5),
    "an unaligned slice": ("against a contiguous operand", 1.5),
    "ten small ops": ("in bare draws with their wait", 3),
    "time at ten times the size": ("from 2^22", 12),
    "memory at ten times the size": ("from 2^22", 10),
    "start-up": ("against a bare moderngl script", 2),
}

Target = tuple[str, float, str, float]  # what, its figure, "≥" or "≤", the limit


def power(size: int) -> str:
    return f"2^{size.bit_length() - 1}" if size.bit_count() == 1 and size >= 1024 else f"{size:,}"


def rounded(figure: float, digits: int) -> str:
    """To that many significant digits, with no exponent."""
    return format_float_positional(figure, digits, fractional=False, trim="-")


def table(header: list[str], lines: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])


def speed_table(rows: list[Row], transfers: bool) -> str:
    """NumPy's time, and each other engine's speed as a multiple of NumPy's."""
    times = [row.round_trip if transfers else row.resident for row in rows]
    engines = list(dict.fromkeys(name for taken in times for name in taken if name != "numpy"))
    lines = []
    for row, taken in zip(rows, times, strict=True):
        unit = row.resident["numpy"]
        speeds = [rounded(unit / taken[name], 2) if name in taken else "" for name in engines]
        lines.append([row.workload, power(row.size), rounded(1000 * unit, 3), *speeds])
    return table(["workload", "elements", "NumPy, ms", *engines], lines)


def target_table(rows: list[Row], overheads: dict[str, float]) -> str:
    """Each target that this run has the figures for."""
    targets = [*_speed_targets(rows), *_worst_cases(rows)]
    for name, ratio in overheads.items():
        unit, limit = _OVERHEAD_LIMITS[name]
        targets.append((f"{name}, {unit}", ratio, "≤", limit))
    lines = []
    for what, figure, sign, limit in targets:
        met = round(figure, 2) >= limit if sign == "≥" else round(figure, 2) <= limit
        lines.append([what, f"{figure:.2f}", f"{sign} {limit:g}", "met" if met else "**missed**"])
    return table(["what", "measured", "target", ""], lines)


def _speed_targets(rows: list[Row]) -> Iterator[Target]:
    times = {(row.workload, row.size): row.resident for row in rows}
    chains = [chain.name for chain in CHAINS]
    for what, workloads, size, slower, faster, sign, limit in [
        ("GELU, speed against NumPy", ["gelu"], LARGE, "numpy", "gl", "≥", 1.5),
        ("GELU, packed against scalar", ["gelu"], LARGE, "scalar", "gl", "≥", 1.8),
        ("trigonometric chain, against NumPy", ["trigonometric"], LARGE, "numpy", "gl", "≥", 1.3),
        ("four chains, against NumPy", chains, LARGE, "numpy", "gl", "≥", 2),
        ("four chains, against numexpr", chains, LARGE, "numexpr", "gl", "≥", 1),
        ("four chains, against eager PyTorch", chains, LARGE, "torch", "gl", "≥", 1),
        ("four chains, against jax.jit", chains, LARGE, "jax.jit", "gl", "≥", 1),
        ("four chains, against eager PyTorch CUDA", chains, LARGE, "torch-cuda", "gl", "≥", 2),
        ("add, time against the bare shader", ["add"], LARGE, "gl", "bare", "≤", 1.2),
        ("exp, time against the bare shader", ["exp"], LARGE, "gl", "bare", "≤", 1.2),
        ("full sum, time against NumPy", ["sum"], LARGE, "gl", "numpy", "≤", 3.5),
        ("1024³ matmul, against the plain shader", ["matmul"], 1 << 20, "bare", "gl", "≥", 3),
        ("1024³ matmul, against cuBLAS", ["matmul"], 1 << 20, "torch-cuda", "gl", "≥", 0.3),
    ]:
        found = [times.get((workload, size), {}) for workload in workloads]
        if all(slower in taken and faster in taken for taken in found):
            yield what, geometric_mean(t[slower] / t[faster] for t in found), sign, limit


def _worst_cases(rows: list[Row]) -> Iterator[Target]:
    def worst(what: str, ratios: dict[str, float], sign: str, limit: float) -> Iterator[Target]:
        if ratios:
            where = (min if sign == "≥" else max)(ratios, key=ratios.__getitem__)
            yield f"{what}, at worst ({where})", ratios[where], sign, limit

    large = {f"{row.workload}, {power(row.size)}": row for row in rows if row.size >= 1 << 20}
    for mode, limit in [("auto", 0.7), ("cpu", 0.8)]:
        measured = {name: row for name, row in large.items() if mode in row.resident}
        speeds = {
            name: row.resident["numpy"] / row.resident[mode] for name, row in measured.items()
        }
        yield from worst(f'mode "{mode}", speed against NumPy', speeds, "≥", limit)
    # Python's own objects count too, so results of a few bytes are taken as a megabyte.
    peaks = {
        name: max(row.peak_bytes["cpu"], 1 << 20) / max(row.peak_bytes["numpy"], 1 << 20)
        for name, row in large.items()
        if "cpu" in row.peak_bytes
    }
    yield from worst('mode "cpu", peak memory against NumPy', peaks, "≤", 1)
