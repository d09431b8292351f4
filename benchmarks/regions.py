"""Times labels, distances and measurements against SciPy, and counts their launches.

python -m benchmarks.regions [--modes auto gl] [--side 2048] [--calls label ...] [--cpu-time]
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage

import glbackend as gl
from benchmarks.linalg import Bench, best
from benchmarks.tables import table


def blobs(side: int) -> Any:
    """Make a mask of smooth blobs, about 25 elements across."""
    noise = np.random.default_rng(0).standard_normal((side, side), np.float32)
    return ndimage.gaussian_filter(noise, 6) > 0.02


def spiral(side: int) -> Any:
    """Make a mask of one line, which winds to the centre with gaps as thin as itself."""
    mask = np.zeros((side, side), bool)
    for near in range(0, side // 2, 2):
        far = side - 1 - near
        mask[near, max(near - 2, 0) : far] = mask[near : far + 1, far] = True
        mask[far, near:far] = mask[near + 2 : far, near] = True
    return mask


def _cases(side: int) -> Iterator[tuple[str, str, list[Any], dict[str, Any]]]:
    """List each function's name, its picture's, its arrays and its other arguments."""
    mask, x = blobs(side), np.random.default_rng(1).random((side, side), np.float32)
    labels, count = ndimage.label(mask)
    for name in ("label", "binary_fill_holes", "distance_transform_edt"):
        yield name, "blobs", [mask], {}
        yield name, "spiral", [spiral(side)], {}
    yield "find_objects", "blobs", [labels], {}
    for name in ("sum_labels", "mean", "maximum", "minimum", "center_of_mass"):
        yield name, "blobs", [x, labels], {"index": np.arange(1, count + 1)}


def _row(bench: Bench, name: str, picture: str, arrays: list[Any], options: Any) -> list[object]:
    theirs: Callable[..., Any] = partial(getattr(ndimage, name), *arrays, **options)
    ours, launches = bench.ours(partial(getattr(gl.ndimage, name), **options), *arrays)
    other = best(theirs, bench.clock)
    return [name, picture, f"{ours:.0f}", f"{other:.0f}", f"{ours / other:.2f}", launches]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--modes", nargs="+", choices=["auto", "gl"], default=["auto", "gl"])
    parser.add_argument("--side", type=int, default=2048)
    parser.add_argument("--calls", nargs="+", help="the functions to time; default: all")
    parser.add_argument("--cpu-time", action="store_true", help="for a machine under load")
    options = parser.parse_args()
    cases = [x for x in _cases(options.side) if not options.calls or x[0] in options.calls]
    for mode in options.modes:
        bench = Bench(mode, time.process_time if options.cpu_time else time.perf_counter)
        print(f"mode {mode}, on {bench.backend.renderer}")
        rows = [_row(bench, *case) for case in cases]
        print(table(["call", "picture", "ms", "SciPy, ms", "ratio", "launches"], rows), flush=True)
        bench.backend.close()


if __name__ == "__main__":
    main()
