"""The time of a program's first call, with no shader cache. Each sample is a new process."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import glbackend as gl
from benchmarks.drivers.install import DRIVERS, environment
from benchmarks.namespaces import for_glbackend
from benchmarks.networks import NETWORKS
from benchmarks.tables import rounded, table
from benchmarks.workloads import as_tuple, normal

_ROOT = Path(__file__).resolve().parents[1]
_PROGRAMS = [*(network.name for network in NETWORKS), "pipeline"]


def _pipeline(signal: gl.Tensor, picture: gl.Tensor) -> tuple[gl.Tensor, ...]:
    """Filter a signal and find its spectrogram, and clean a picture up and find its edges."""
    frames = gl.reshape(signal, (-1, 400))
    window = gl.sin(gl.linspace(0, 3.1416, 400, device=signal.device)) ** 2
    spectra = gl.fft.rfft((frames - gl.mean(frames, axis=1, keepdims=True)) * window)
    decibels = 20 * gl.log10(gl.abs(spectra) + 1e-6)
    filtered = gl.fft.irfft(spectra * (decibels > 10), n=400)
    smooth = gl.ndimage.gaussian_filter(gl.ndimage.median_filter(picture, 3), 2)
    edges = gl.hypot(gl.ndimage.sobel(smooth, 0), gl.ndimage.sobel(smooth, 1))
    turned = gl.ndimage.rotate(edges / gl.max(edges), 20, order=1)
    spectrum = gl.abs(gl.fft.fftn(smooth))
    return filtered, gl.cumulative_sum(decibels, axis=1), gl.sort(turned, axis=1), spectrum


def _sample(name: str, launch: str, jit: bool) -> tuple[float, float, int]:
    """Time the first call on the clock and in processor time, and count its programs."""
    backend = gl.Backend("gl", strict=True, launch=launch)
    function: Callable[..., Any] = gl.jit(_pipeline) if jit else _pipeline
    arrays = [normal(48_000), normal(240, 320)]
    for network in (network for network in NETWORKS if network.name == name):
        function, arrays = network.bound_to(for_glbackend(backend, jit)), network.inputs(0)
    inputs = list(map(backend.asarray, arrays))
    gl.realize(*inputs)
    start, used = time.perf_counter(), time.process_time()
    gl.realize(*as_tuple(function(*inputs)))
    return time.perf_counter() - start, time.process_time() - used, backend.stats().compiles


def _in_new_process(checkout: Path, driver: str, name: str, jit: bool) -> list[float]:
    variables = {"BENCHMARK_CHECKOUT": str(checkout), "MESA_SHADER_CACHE_DISABLE": "true"}
    command, launch = ["-m", "benchmarks.first_calls"], "auto"
    if driver in DRIVERS:
        variables |= environment(driver)
        command, launch = ["-m", "benchmarks.drivers.bypass", *command], "compute"
    command += ["--sample", json.dumps([name, launch, jit])]
    done = subprocess.run(
        [sys.executable, *command], cwd=_ROOT, env=os.environ | variables, capture_output=True
    )
    if done.returncode:
        sys.exit(f"cannot measure {name} on {driver}:\n{done.stderr.decode()}")
    return json.loads(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.first_calls", description=__doc__)
    parser.add_argument("other", type=Path, nargs="?", metavar="CHECKOUT", help="to compare with")
    parser.add_argument("--drivers", nargs="+", choices=["own", *DRIVERS], default=["own"])
    parser.add_argument("--programs", nargs="+", choices=_PROGRAMS, default=_PROGRAMS)
    parser.add_argument("--eager", action="store_true", help="in place of gl.jit")
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=3, metavar="N")
    parser.add_argument("--sample", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.sample:
        print(json.dumps(_sample(*json.loads(arguments.sample))))
        return
    checkouts = {"this": _ROOT}
    if arguments.other:
        if not (arguments.other / "glbackend").is_dir():
            parser.error(f"{arguments.other} is not a checkout of glbackend")
        checkouts["other"] = arguments.other.resolve()
    rows = []
    for driver, name in ((x, y) for x in arguments.drivers for y in arguments.programs):
        rounds = [
            [_in_new_process(x, driver, name, not arguments.eager) for x in checkouts.values()]
            for _ in range(arguments.rounds)
        ]
        for side, samples in zip(checkouts, zip(*rounds, strict=True), strict=True):
            clock, processor, programs = map(statistics.median_low, zip(*samples, strict=True))
            rows.append([name, driver, side, programs, rounded(clock, 3), rounded(processor, 3)])
    print(table(["first call", "driver", "checkout", "programs", "seconds", "processor"], rows))


if __name__ == "__main__":
    main()
