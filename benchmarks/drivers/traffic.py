"""Launches and bytes moved by the heavy kernels, in compute launch. It needs no values.

A launch is counted as reading each of its input textures once, and writing each output once. So
what it reads again, as a product's tiles do, is taken to come from a cache. The least that a job
needs is to read its arguments and write its results. Words after the module's name choose rows.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

import glbackend as gl
import glbackend.numpy as gnp
from benchmarks.tables import rounded, table
from benchmarks.workloads import as_tuple
from glbackend.glsl.passes import Pass
from glbackend.glsl.storage import FORMATS
from glbackend.gpu.launches import BoundBatch

_LARGE, _ROWS = (1 << 24,), (4096, 4096)
_VALUES = (1 << 22,)
_HEADS = (12, 2048, 64)


class Job(NamedTuple):
    function: Callable[..., Any]
    shapes: list[tuple[int, ...]]  # of its arguments
    dtypes: tuple[str, ...] = ()  # theirs, if they are not all float32


def _causal_attention(query: Any, key: Any, value: Any) -> Any:
    return gl.nn.scaled_dot_product_attention(query, key, value, is_causal=True)


def _add_at(totals: Any, indices: Any, values: Any) -> Any:
    gnp.add.at(totals, indices, values)
    return totals


def _written_softmax(x: Any) -> Any:
    powers = gl.exp(x - gl.max(x, axis=1, keepdims=True))
    return powers / gl.sum(powers, axis=1, keepdims=True)


def _four_bits(x: Any, packed: Any, scales: Any) -> Any:
    levels = gl.stack([packed & 15, packed >> 4], axis=-1).reshape(4096, 128, 32)
    return x @ ((levels.astype(gl.float32) - 8) * scales).reshape(_ROWS).T


JOBS = {
    "causal attention, 12 × 2,048 × 64": Job(_causal_attention, [_HEADS] * 3),
    "attention of one token over that cache": Job(
        gl.nn.scaled_dot_product_attention, [(12, 1, 64), _HEADS, _HEADS]
    ),
    "4096³ matmul": Job(gl.matmul, [_ROWS, _ROWS]),
    "vector × 4096² weights of 8 bits": Job(
        lambda x, levels, scales: x @ (levels * scales).T,
        [(4096,), _ROWS, (4096, 1)],
        ("float32", "int8", "float32"),
    ),
    "vector × 4096² weights of 4 bits": Job(
        _four_bits, [(4096,), (4096, 2048), (4096, 128, 1)], ("float32", "uint8", "float32")
    ),
    "`cumulative_sum` of 2^24": Job(gl.cumulative_sum, [_LARGE]),
    "`cumulative_sum` of 4096², along rows": Job(lambda x: gl.cumulative_sum(x, axis=1), [_ROWS]),
    "`cumulative_sum` of 4096², down columns": Job(lambda x: gl.cumulative_sum(x, axis=0), [_ROWS]),
    "softmax of rows of 4,096": Job(gl.nn.softmax, [_ROWS]),
    "the same, written by hand": Job(_written_softmax, [_ROWS]),
    "`log_softmax` of rows of 4,096": Job(gl.nn.log_softmax, [_ROWS]),
    "layer norm of rows of 4,096": Job(
        lambda x, weight, bias: gl.nn.layer_norm(x, 4096, weight, bias), [_ROWS, (4096,), (4096,)]
    ),
    "`rms_norm` of rows of 4,096": Job(
        lambda x, weight: gl.nn.rms_norm(x, 4096, weight), [_ROWS, (4096,)]
    ),
    "`std` of 2^24": Job(gl.std, [_LARGE]),
    "`sort` of 2^24": Job(gl.sort, [_LARGE]),
    "`argsort` of 2^24": Job(gl.argsort, [_LARGE]),
    "`sort` of 4096², along rows": Job(gl.sort, [_ROWS]),
    "`top_k` of 50 from 2^24": Job(lambda x: gl.top_k(x, 50), [_LARGE]),
    "`top_k` of 50 from 50,000": Job(lambda x: gl.top_k(x, 50), [(50_000,)]),
    "`median` of 2^24": Job(gnp.median, [_LARGE]),
    "`partition` of 2^24": Job(lambda x: gnp.partition(x, 1 << 22), [_LARGE]),
    "float `add.at` of 2^22 values into 50,000": Job(
        _add_at, [(50_000,), _VALUES, _VALUES], ("float32", "int32", "float32")
    ),
}


@contextmanager
def launched_passes() -> Iterator[list[Pass]]:
    """Collect each pass that is launched inside the block."""
    passes: list[Pass] = []
    launch = BoundBatch.launch

    def record_and_launch(bound: BoundBatch, *arguments: Any) -> Any:
        passes.extend(each.work for each in bound._batch.launches)
        return launch(bound, *arguments)

    with patch.object(BoundBatch, "launch", record_and_launch):
        yield passes


def bytes_moved(work: Pass) -> int:
    slots = {*work.inputs.values(), *work.outputs}
    return sum(x.rows * x.width * x.lanes * FORMATS[x.dtype].stored.itemsize for x in slots)


def measure(job: Job) -> list[object]:
    dtypes = job.dtypes or ("float32",) * len(job.shapes)
    backend = gl.Backend("gl", strict=True, launch="compute")
    with launched_passes() as passes:
        arguments = [backend.asarray(np.zeros(*x)) for x in zip(job.shapes, dtypes, strict=True)]
        gl.realize(*[gl.max(x) for x in arguments])  # which uploads them
        passes.clear()
        before = backend.stats().launches
        results = as_tuple(job.function(*arguments))
        gl.realize(*results)
        launches = backend.stats().launches - before
    least = sum(x.size * x.dtype.itemsize for x in (*arguments, *results))
    moved = sum(map(bytes_moved, passes))
    backend.close()
    megabytes = [rounded(nbytes / 1e6, 3) for nbytes in (moved, least)]
    return [launches, len(passes), *megabytes, rounded(moved / least, 3)]


def main(words: list[str]) -> None:
    chosen = [name for name in JOBS if not words or any(word in name for word in words)]
    print("A long pass is cut into several launches, which divide its bytes between them.\n")
    header = ["work", "launches", "passes", "MB moved", "least MB", "ratio"]
    print(table(header, [[name, *measure(JOBS[name])] for name in chosen]))


if __name__ == "__main__":
    main(sys.argv[1:])
