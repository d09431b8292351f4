"""Host time and machine code on real GPU drivers, with no GPU. The first run downloads them."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.drivers.install import DRIVERS, environment

_ROOT = Path(__file__).resolve().parents[2]
_PARTS = {
    "host": "host_time",
    "calls": "calls",
    "kernels": "kernels",
    "traffic": "traffic",
    "transfers": "transfers",
    "compile": "every_shader",
}


def run(driver: str, command: list[str], checkout: Path) -> int:
    """Runs `python *command` under `driver`, with the glbackend of `checkout`."""
    variables = os.environ | environment(driver)
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(_ROOT), os.getenv("PYTHONPATH")]))
    variables["BENCHMARK_CHECKOUT"] = str(checkout.resolve())
    python = [sys.executable, "-P", "-m", "benchmarks.drivers.bypass"]
    return subprocess.run([*python, *command], env=variables).returncode


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.drivers", description=__doc__)
    parser.add_argument("--drivers", nargs="+", choices=list(DRIVERS), default=["renoir"])
    parser.add_argument(
        "--parts",
        nargs="+",
        choices=list(_PARTS),
        default=["host", "calls", "kernels"],
        help="compile, which checks every kind of shader, takes a minute or two a driver",
    )
    parser.add_argument(
        "--checkout", type=Path, default=_ROOT, help="measure another checkout's glbackend"
    )
    parser.add_argument(
        "--python",
        nargs=argparse.REMAINDER,
        help="in place of the parts, run the rest of the line: a script, -m MODULE or -c CODE",
    )
    arguments = parser.parse_args()
    if arguments.python == []:
        parser.error("--python needs a script, -m MODULE or -c CODE")
    if not (arguments.checkout / "glbackend").is_dir():
        parser.error(f"{arguments.checkout} is not a checkout of glbackend")
    failures = 0
    for driver in arguments.drivers:
        if arguments.python:
            failures += run(driver, arguments.python, arguments.checkout) != 0
            continue
        for part in arguments.parts:
            print(f"\n### {driver}: {part}\n", flush=True)
            module = f"benchmarks.drivers.{_PARTS[part]}"
            failures += run(driver, ["-m", module], arguments.checkout) != 0
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
