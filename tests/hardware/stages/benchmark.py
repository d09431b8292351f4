"""A short benchmark, a test for each row. A row fails on a wrong result, and never on a time."""

import pytest

from benchmarks.comparison import compare
from benchmarks.engines import open_engines
from benchmarks.machine import empty_run
from benchmarks.networks import NETWORKS
from benchmarks.timing import keep_memory_warm
from benchmarks.workloads import WORKLOADS

# In order of value, each with its number of elements as a power of two, unless that is fixed.
ROWS = [
    ("matmul", 24),
    ("resnet-18", None),
    ("minilm", None),
    ("matmul", 20),
    ("convolution", 20),
    ("gelu", 24),
    ("gelu", 20),
    ("gray-scott", None),
    ("sum", 24),
    ("copy", 26),
    ("softmax", 24),
    ("layer-norm", 24),
    ("attention", 24),
    ("black-scholes", 24),
    ("heat", 24),
    ("sort", None),
    ("top-k", None),
    ("add-at", None),
    ("fft", 20),
]
_ENGINES = ["numpy", "gl", "gl-jit", "torch-cuda", "cupy"]
_FEWER_BITS_IN_SOFTWARE = 8
_ROUNDS = 3


@pytest.fixture(scope="module")
def run():
    return empty_run(keep_memory_warm())


@pytest.fixture(scope="module")
def engines(run):
    return open_engines(_ENGINES)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: "-".join(map(str, filter(None, row))))
def test_row(row, run, engines, record_property):
    name, bits = row
    (workload,) = [workload for workload in WORKLOADS + NETWORKS if workload.name == name]
    fewer = _FEWER_BITS_IN_SOFTWARE if run.kind == "software" else 0
    size = workload.only_size or 1 << (bits - fewer)
    measured = compare(workload, size, engines, _ROUNDS)
    record_property("machine", [run.kind, run.machine, run.versions])
    record_property("row", list(measured))
    if measured.failures:
        lines = [f"{engine}: {cause}" for engine, cause in measured.failures.items()]
        pytest.fail("\n".join(lines), pytrace=False)
