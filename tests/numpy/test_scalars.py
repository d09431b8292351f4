"""glbackend.numpy gives NumPy's own scalars wherever NumPy does."""

import json

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp
from tests.numpy.table import assert_same, evaluate

ROWS = [
    *("m[1, 2]", "i[-1]", "m.flat[5]", "list(v)", "m.sum()", "b.any()", "k.argmax()", "v @ v"),
    *("np.sqrt(2)", "np.divmod(7, 2)", "np.linalg.norm(v)", "np.linalg.slogdet(square)"),
    *("np.average(v, returned=True)", "np.vectorize(abs)(-2.0)", "np.add.reduce(v)", "m.trace()"),
    *("np.array(2.0)", "np.array(2.0) + 1", "-np.array(2.0)", "np.array(2.0)[()]", "m[1, 2, ...]"),
    *("np.where(True, 1, 2)", "np.zeros_like(2.0)", "np.copy(2.0)", "np.full_like(v[0], 3)"),
    *("np.squeeze(v[:1])", "v[:1].reshape(())", "np.array(2.0).copy()", "np.array(2.0).T"),
    *("np.array(2.0).astype(int)", "np.tensordot(v, v, 1)", "np.clip(5, 0, 1)", "np.round(2.5)"),
    *(
        "np.take(v, 1)",
        "np.searchsorted(i, 1)",
        "np.interp(1.5, [1, 2], [3, 4])",
    ),
    *("np.broadcast_to(2.0, ())", "np.nan_to_num(2.0)", "np.select([True], [2])", "v[np.array(1)]"),
    *("np.unravel_index(5, (2, 3))", "np.einsum('i,i', v, v)", "np.isin(2, i)", "np.real(v[0])"),
    *("np.apply_along_axis(lambda row: isinstance(row.sum(), np.float32), 1, m)", "np.tile(2, ())"),
    *("np.add(1.0, 2, out=np.zeros(()))", "np.piecewise(2.0, [True], [1])", "np.transpose(2.0)"),
]


@pytest.mark.parametrize("row", ROWS)
def test_a_result_is_a_scalar_where_numpys_is(row, shared_backends, everything_waits):
    with shared_backends("cpu"):
        assert_same(evaluate(row, gnp), evaluate(row, np))


def test_a_function_downloads_only_its_result(packed_backend):
    a = gnp.arange(12, dtype=gnp.float32)
    before = packed_backend.stats().downloads
    spread = gnp.ptp(a)
    centred = gnp.cov(a.reshape(3, 4), dtype=gnp.float32)
    gl.realize(centred, spread, None)
    assert packed_backend.stats().downloads == before + 1
    assert (type(spread), spread) == (np.float32, 11)


def test_a_plain_tensor_keeps_its_lazy_results(packed_backend):
    t = gl.arange(4.0)
    assert {type(x) for x in (t[0], t.sum(), np.sum(t), gl.sum(gnp.asarray(t)))} == {gl.Tensor}


def test_a_jitted_function_returns_scalars(any_backend):
    state = {}

    @gl.jit
    def step(a):
        state["top"] = a.max()
        return {"total": a.sum() / 2, "kept": gnp.asarray(a[0])}

    for start in (1, 2):
        found = step(gnp.arange(start, start + 3))
        assert json.dumps(found["total"]) == str(1.5 * start + 1.5)
        assert (type(state["top"]), state["top"]) == (np.int64, start + 2)
        assert type(found["kept"]) is gnp.ndarray


def test_a_scalar_type_converts_a_traced_array(any_backend):
    @gl.jit
    def halved(a, step):
        assert a.dtype.type is gnp.int32
        assert isinstance(gnp.float32(2), gnp.float32)
        return gnp.float32(a.sum()) / 2, gnp.float32(a).astype(gnp.int8) + gnp.int8(step)

    before = any_backend.stats().traces
    for step in range(4):
        total, each = halved(gnp.array([1, 2, step], gnp.int32), step)
        assert (type(total), total) == (np.float32, (3 + step) / 2)
        assert (each.dtype, each.tolist()) == (np.int8, [1 + step, 2 + step, 2 * step])
    assert any_backend.stats().traces <= before + 2
    assert gnp.float32 is np.float32


DRAWS = [
    *("rng.random()", "rng.normal()", "rng.integers(5)", "rng.integers(5, dtype='u1')"),
    *("rng.random(dtype='f4')", "rng.choice(5)", "rng.choice([1.5, 2.5])", "rng.poisson(2)"),
    *("rng.beta(1, 2)", "rng.random(())", "rng.integers(5, dtype=int)", "rng.zipf(2)"),
    *("np.random.rand()", "np.random.randn()", "np.random.randint(5)", "np.random.choice(5)"),
    *("np.random.randint(5, dtype='i4')", "np.random.uniform(1, 2)", "rng.binomial(4, 0.5)"),
]


@pytest.mark.parametrize("draw", DRAWS)
def test_a_single_draw_has_numpys_type(draw, shared_backends):
    with shared_backends("cpu"):
        found, expected = (eval(draw, {"np": x, "rng": x.random.default_rng(0)}) for x in (gnp, np))
    assert type(found) is (gnp.ndarray if type(expected) is np.ndarray else type(expected))
