"""Tensors as the chunks of Dask arrays."""

import re

import dask.array as da
import numpy as np
import pytest
from dask.base import tokenize
from dask.sizeof import sizeof
from distributed.protocol import deserialize, serialize

import glbackend as gl
from tests.support.arrays import assert_same
from tests.support.processes import ROOT, run_python

pytestmark = pytest.mark.slow

X = np.random.default_rng(0).normal(size=(8, 6)).astype(np.float32)

# Every Python process of the example runs this first. It notes each address, and stops any other
# than loopback before it is used.
LOOPBACK_ONLY = """
import sys

def watch(event, arguments):
    if event in ("socket.bind", "socket.connect") and isinstance(arguments[1], tuple):
        with open({log!r}, "a") as log:
            print(arguments[1][0], file=log)
        if arguments[1][0] not in ("127.0.0.1", "::1"):
            raise PermissionError("not loopback")

sys.addaudithook(watch)
"""


@pytest.mark.parametrize(
    "line",
    [
        "np.exp(d) * d + X",
        "np.where(d > 0, d, 0).astype('float16')",
        "d.sum()",
        "d - d.mean(axis=0)",
        "d.max(axis=1)",
        "(d > 0).sum(dtype='int32')",
        "d.cumsum(axis=0)",
        "np.concatenate([d, d], axis=1)",
        "np.stack([d, d])",
        "d @ d.T",
        "d[1:7:2, ::-1]",
        "d[[0, 5, 2]]",
        "da.rechunk(d, (3, 2)).reshape(48) if chunked else d.reshape(48)",
        "d.map_overlap(np.tanh, depth=1, boundary='reflect') if chunked else np.tanh(d)",
    ],
)
def test_chunks_stay_on_their_strict_backend(line, shared_backends):
    backend = shared_backends("packed")
    chunks = da.from_array(backend.asarray(X), chunks=(4, 3))
    found = eval(line, globals(), {"d": chunks, "chunked": True}).compute()
    expected = eval(line, globals(), {"d": X, "chunked": False})
    assert found.device is backend
    np.testing.assert_allclose(found.numpy(), expected, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.filterwarnings("ignore::glbackend.FallbackWarning")
def test_spreads_and_positions_may_fall_back(new_backend):
    chunks = da.from_array(new_backend(strict=False).asarray(X), chunks=(4, 3))
    np.testing.assert_allclose(chunks.std(axis=0).compute(), X.std(axis=0), rtol=1e-5)
    np.testing.assert_array_equal(chunks.argmax(axis=0).compute(), X.argmax(axis=0))


def test_a_registered_tensor_mixes_with_a_dask_array(shared_backends):
    da.register_chunk_type(gl.Tensor)
    x, chunks = shared_backends("packed").asarray(X), da.from_array(X, chunks=4)
    assert_same((x + chunks + x).compute(), X + X + X)


def test_a_reduction_lets_go_of_its_chunk_under_a_memory_limit(new_backend):
    backend = new_backend(memory_limit=1 << 20)
    chunks = (np.full((32, 1024), number, np.float32) for number in range(20))  # 2.5 MiB
    means = [backend.asarray(chunk).mean(axis=0, keepdims=True) for chunk in chunks]
    assert gl.concat(means)[:, 0].tolist() == list(range(20))


def test_tokens_follow_the_value(shared_backends):
    backend = shared_backends("packed")
    x = backend.asarray(X)
    before = tokenize(x, ensure_deterministic=True)
    assert tokenize(backend.asarray(X.T).T) == before
    others = [x.reshape(6, 8), backend.asarray(X.view("i4")), shared_backends("cpu").asarray(X)]
    x[3, 3] = 9
    assert len({before, *map(tokenize, [x, *others])}) == 5


def test_dask_weighs_and_sends_a_tensor(shared_backends):
    x = shared_backends("cpu").asarray(np.tile(X, (100, 1)))
    assert x.nbytes <= sizeof(x) < x.nbytes + 1000
    with shared_backends("packed") as default:
        arrived = deserialize(*serialize(x))
    assert arrived.device is default
    assert_same(arrived, x.numpy())


def test_a_bad_limit_in_the_environment_is_named():
    result = run_python("-c", "import glbackend as gl; gl.ones(1)", GLBACKEND_MEMORY_LIMIT="1GB")
    assert "GLBACKEND_MEMORY_LIMIT must be a positive number of bytes" in result.stderr


def test_the_example_streams_through_limited_workers_on_loopback(shared_backends, tmp_path):
    shared_backends("packed")  # skips if there is no driver
    log = tmp_path / "addresses"
    (tmp_path / "sitecustomize.py").write_text(LOOPBACK_ONLY.format(log=str(log)))
    result = run_python(
        *(ROOT / "examples" / "dask_chunks.py", "--size", 16, "--limit", 2),
        cwd=tmp_path,
        paths=[ROOT, tmp_path],
    )
    assert result.returncode == 0, result.stderr
    pattern = r"worker (\d+): (\d+) launches, 0 NumPy kernels, (\S+) MiB of textures, limit enf"
    workers = re.findall(pattern, result.stdout)
    assert len({pid for pid, _, _ in workers}) == 2, result.stdout
    assert all(int(launches) > 0 and 0 < float(held) <= 2 for _, launches, held in workers)
    assert float(re.search(r"float64: (\S+)", result.stdout)[1]) < 1e-5
    assert set(log.read_text().split()) - {"::1"} == {"127.0.0.1"}
