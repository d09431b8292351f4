"""Puts saved runs of the benchmark into the README and docs/reference/performance.md."""

import argparse
import re
import sys
from pathlib import Path

from benchmarks.chart import draw_chart
from benchmarks.report import Run, details, headline

_ROOT = Path(__file__).resolve().parents[1]


def replace_figures(page: Path, kind: str, figures: str) -> None:
    """Replaces what stands between the page's two markers for `kind`."""
    place = re.compile(rf"(<!-- {kind} figures -->\n).*?(<!-- end -->)", re.DOTALL)
    text = page.read_text(encoding="utf-8")
    text, count = place.subn(lambda found: f"{found[1]}{figures}\n{found[2]}", text)
    if count != 1:
        sys.exit(f"{page} has {count} places for {kind} figures, not one")
    page.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.publish", description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, metavar="JSON")
    for run in map(Run.load, parser.parse_args().runs):
        chart = f"benchmark-{run.kind}.png"
        draw_chart(run.rows, run.machine, _ROOT / "docs/reference" / chart)
        picture = f"![Each workload's speed as a multiple of NumPy's]({chart})"
        replace_figures(_ROOT / "README.md", run.kind, headline(run))
        replace_figures(
            _ROOT / "docs/reference/performance.md", run.kind, f"{details(run)}\n\n{picture}"
        )


if __name__ == "__main__":
    main()
