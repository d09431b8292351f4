"""The records that `Backend.stats` and `Backend.profile` return."""

from dataclasses import dataclass
from textwrap import shorten

_LABEL_WIDTH = 60


@dataclass(frozen=True)
class Stats:
    """A snapshot of a backend's counters, from `Backend.stats`.

    Attributes:
        launches: Draws and dispatches so far.
        cpu_kernels: Kernels that have run on NumPy.
        compiles: Shader programs that have been compiled.
        uploads: Transfers from host memory to textures.
        downloads: Transfers from textures to host memory. Several small values may share one.
        programs: Programs in the cache now.
        bytes_live: Bytes of the textures in use now.
        bytes_pooled: Bytes of the idle textures that are kept for reuse.
        traces: Traces that jitted functions have made.
    """

    launches: int = 0
    cpu_kernels: int = 0
    compiles: int = 0
    uploads: int = 0
    downloads: int = 0
    programs: int = 0
    bytes_live: int = 0
    bytes_pooled: int = 0
    traces: int = 0


@dataclass
class _Timing:
    calls: int = 0
    seconds: float = 0
    nbytes: int = 0

    def add(self, seconds: float, nbytes: int) -> None:
        self.calls += 1
        self.seconds += seconds
        self.nbytes += nbytes


class Profile:
    """The timings from `with backend.profile()`. Print it for a table, slowest first."""

    def __init__(self) -> None:
        self._rows: dict[tuple[str, str], _Timing] = {}
        self._total = _Timing()

    def _add(self, label: str, where: str, seconds: float, nbytes: int) -> None:
        self._rows.setdefault((label, where), _Timing()).add(seconds, nbytes)
        self._total.add(seconds, nbytes)

    def __repr__(self) -> str:
        if not self._rows:
            return "Nothing ran. Work waits until its value is read, or for gl.realize."
        slowest_first = sorted(self._rows.items(), key=lambda row: -row[1].seconds)
        table = [("kernel", "where", "calls", "ms", "bytes")]
        for (label, where), totals in [*slowest_first, (("total", ""), self._total)]:
            figures = (f"{totals.calls:,}", f"{totals.seconds * 1e3:,.3f}", f"{totals.nbytes:,}")
            table.append((shorten(label, _LABEL_WIDTH, placeholder=" ...)"), where, *figures))
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        line = "{:<{}}  {:<{}}  {:>{}}  {:>{}}  {:>{}}"
        return "\n".join(
            line.format(*(part for cell in zip(row, widths, strict=True) for part in cell))
            for row in table
        )
