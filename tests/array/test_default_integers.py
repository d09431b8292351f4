"""Python's ints, indices and totals are int64, bring no float64, and cost what int32 does."""

import operator
import pickle
import re

import numpy as np
import onnx.parser
import pytest
import scipy.ndimage

import glbackend as gl
import glbackend.numpy as gnp
import glbackend.onnx

FLOATS = np.random.default_rng(0).standard_normal(1 << 12).astype(np.float32)
SOURCES = """
gl.asarray([3, 1, 2]); gl.arange(3); gl.full(3, 7); gl.zeros(3, dtype=int); gl.eye(2, dtype=int)
x.astype(int); gl.ones_like(x, dtype=int); gl.linspace(0, 4, 3, dtype=int); (x > 0) * 2; u + [1]
gl.where(x > 0, 1, 0); u * np.int64(2); u.sum(); u.prod(); (x > 0).sum(); u.cumsum()
d.argmax(); gl.argsort(d); gl.top_k(d, 2).indices; gl.nonzero(d)[0]; gl.count_nonzero(d)
gl.searchsorted(d, d); gl.unique_all(d).counts; gl.unique_all(d).inverse_indices; np.argsort(d)
np.argmax(d); np.nonzero(d)[0]; np.bincount(u); np.sum(u); np.sort(n); np.take(n, np.array([0]))
np.concatenate([n, [4]]); np.flip(n); rng.integers(9, size=3); rng.permutation(3); rng.choice(9, 2)
n[1:]; n[1]; n[n]; n[n > 0]; n.copy(); n.reshape(3, 1).T; -n; n @ n; n.max(); gl.sort(n)
gl.roll(n, 1); u.sum(dtype=int); gl.nn.max_pool2d(n[None, None], 1); gl.ndimage.sobel(n)
gl.stack([n, n]); gl.tile(n, 2); gl.repeat(n, 2); gl.diff(u, prepend=0); gl.meshgrid(n, n)[0]
gl.tril(n * n[:, None]); gl.jit(lambda n: n + 1)(n); gl.asarray([n[0], n[1]]); gl.nn.pad(n, (1, 1))
gl.pure_callback(abs, n, n); gl.ndimage.sobel([1, 2])
gl.nn.conv_transpose1d(n[None], n[None, None])
"""
FLOAT_WORK = """
n / 3; n * 0.5; n + x; gl.sqrt(n); n.mean(); n.std(); 0.9**n; n - 1e9; n % 2.5; n.astype(float)
n @ x; gl.concat([n, x]); gl.where(x > 0, n, 0.5); gl.nn.softmax(n); gl.linalg.vector_norm(n)
abs(gl.fft.fft(n)); rng.normal(n); np.mean(n); np.var(n); np.linalg.norm(n); np.hstack([n, x])
np.clip(n, 0.5, 2); np.exp(n); np.dot(n, 0.5); np.outer(n, x); n.sum() / 3; x * np.float64(0.1)
gl.nn.avg_pool2d(n[None, None], 1); gl.nn.layer_norm(x, 3, n); gl.diff(n, prepend=0.5)
"""


def lines(text):
    return text.strip().replace("\n", "; ").split("; ")


def evaluate(line):
    names = {
        "x": gl.asarray([0.5, -1, 2]),
        "u": gl.asarray([200, 3, 9], gl.uint8),
        "n": gl.asarray([2, 0, 1]),
        "rng": gl.random.default_rng(0),
    }
    if re.search(r"\bd\b", line):
        names["d"] = gl.asarray([1, 2, 3], gl.float64)
    return eval(line, {"gl": gl, "np": np}, names)


def test_the_results_that_32_bits_got_wrong(any_backend):
    assert (gl.arange(10**5) ** 2)[-1].item() == 9_999_800_001
    assert (gl.asarray([[50000], [50000]], gl.int32).sum(axis=0) * 100000).tolist() == [10**10]
    assert (gl.asarray([1, 2]).sum().reshape(()) * 2**30).item() == 3_221_225_472
    assert gl.asarray([3e9]).astype(int).tolist() == [3_000_000_000]


@pytest.mark.parametrize("line", lines(SOURCES))
def test_they_have_64_bits_and_bring_no_float64(line):
    with gl.Backend("cpu"):
        integers = evaluate(line)
        assert integers.dtype in (gl.int64, gl.uint64)
        assert (integers / 2).dtype == gl.float32


@pytest.mark.parametrize(
    "line",
    lines("""
n.astype(gl.int64); n.astype(gl.int64, copy=False); gl.asarray(n, gl.int64); n + np.arange(3)
gl.arange(3, dtype=gl.int64); u.sum(dtype=gl.int64); np.sum(u, dtype=int); d.astype(int)
np.astype(n, np.int64, copy=False); np.zeros_like(n, "i8"); gl.concat([n, np.arange(3)])
u.astype(gl.uint32) + u.astype(gl.int8); rng.integers(9, dtype=gl.int64); gl.asarray(np.int64(1))
gl.ndimage.sobel(n, output=gl.int64); np.add(n, 1, signature="qq->q")
"""),
)
def test_64_bits_that_are_brought_or_named_give_float64(line):
    with gl.Backend("cpu"):
        assert (evaluate(line) / 2).dtype == gl.float64


def test_where_the_bit_is_lost_the_result_is_the_wider_one():
    n = gl.arange(3)
    for lost in (pickle.loads(pickle.dumps(n)), gl.asarray(n.numpy()), gl.asarray(gnp.asarray(n))):
        assert (lost / 2).dtype == gl.float64


def test_float_work_on_them_needs_no_doubles(no_doubles, new_backend):
    with new_backend() as backend:
        for line in lines(FLOAT_WORK):
            assert evaluate(line).dtype == gl.float32, line  # strict refuses doubles at the call
        n = gl.asarray([1_700_000_000_000_001, 1_700_000_000_000_003])
        assert (n - 1.7e15).tolist() == [1, 3]
        assert (n > 1_700_000_000_000_001.5).tolist() == [False, True]
        assert (gl.asarray([7], gl.uint8).sum() - gl.asarray([2**40, 9])).tolist() == [-(2**40), -2]
        np.testing.assert_allclose((1.0001 ** gl.arange(10**5))[-1], 1.0001**99_999, 1e-6)
        assert backend.stats().cpu_kernels == 0


@pytest.mark.skipif(not hasattr(np, "matvec"), reason="NumPy has it from 2.2 on")
def test_matrix_vector_products_keep_the_bit():
    n = gl.arange(2)
    assert (np.matvec(n[None], n) / np.vecmat(n, n[:, None])).dtype == gl.float32


def test_pictures_of_them_need_no_doubles(no_doubles, new_backend):
    picture = np.random.default_rng(0).integers(-(2**25), 2**25, (5, 6))
    with new_backend():
        x = gl.asarray(picture, gl.int32).astype(int) * 2**20 >> 20  # of unknown range
        for name, options in {
            "sobel": {},
            "gaussian_filter": {"sigma": 1},
            "median_filter": {"size": 3},
            "maximum_filter": {"size": 3, "mode": "constant", "cval": -np.inf},
            "zoom": {"zoom": 2, "order": 0},
        }.items():
            found, expected = (getattr(m, name) for m in (gl.ndimage, scipy.ndimage))
            np.testing.assert_array_equal(
                found(x, **options).numpy(), expected(picture, **options), name, strict=True
            )
        pooled = gl.nn.max_pool2d(x[None] << 20, (1, 2)).numpy()
        np.testing.assert_array_equal(pooled[0], picture.reshape(5, 3, 2).max(-1) << 20)
        for too_large in (x << 20, x * 63, x * 0 - 2**30 - 1):
            with pytest.raises(OverflowError, match="without doubles, correlate1d"):
                gl.ndimage.correlate1d(too_large, [2]).numpy()


@pytest.mark.parametrize("name", ["maximum_filter", "median_filter"])
@pytest.mark.parametrize("footprint", [[[1, 1, 1]] * 3, [[1, 0, 1]] * 3])
def test_a_filters_cval_may_outgrow_the_range(name, footprint):
    options = {"footprint": footprint, "mode": "constant", "cval": 2**40}
    with gl.Backend("cpu"):
        found = getattr(gl.ndimage, name)(gl.arange(9).reshape(3, 3), **options)
    expected = getattr(scipy.ndimage, name)(np.arange(9).reshape(3, 3), **options)
    assert found.tolist() == expected.tolist()


def test_unsigned_totals_are_searched_for_signed_integers(any_backend):
    totals = gl.asarray([200, 3, 9], gl.uint8).cumsum() << 53
    wanted = gl.asarray([-1, 203 << 53, (203 << 53) + 1])
    assert gl.searchsorted(totals, wanted).tolist() == [0, 1, 2]
    assert gl.isin(wanted, totals).tolist() == [False, True, False]
    with pytest.raises(OverflowError, match="uint64"):
        gl.isin(wanted, totals << 3).numpy()


def test_differences_of_unsigned_totals_and_signed_integers_may_be_negative(any_backend):
    totals = gl.asarray([[5, 3]], gl.uint8).sum(axis=0) + 2**40
    assert gl.diff(totals, prepend=2**40).tolist() == [5, -2]
    assert np.diff(gl.asarray([2**40 + 1]), prepend=totals).tolist() == [-2, -2]


@pytest.mark.parametrize("xp", [gl, gnp], ids=["gl", "numpy"])
@pytest.mark.parametrize(
    "line",
    lines("""
xp.argsort(x); xp.argmax(x.reshape(-1, 1), axis=1); (xp.arange(len(x)) * 3 + 1) % 1000
xp.cumulative_sum(x > 0); xp.concat([xp.argsort(x)[1:], xp.arange(1)]); xp.sort(xp.argsort(x) // 2)
xp.where(x > 0, xp.arange(len(x)), -1); xp.argsort(x)[xp.argsort(x)]; xp.clip(x.astype(int), 0, 9)
"""),
)
def test_those_of_known_range_are_stored_in_32_bits(xp, line, packed_backend):
    x = xp.asarray(FLOATS, copy=True)
    before = packed_backend.stats().bytes_live
    found = eval(line, {"xp": xp, "x": x})
    gl.realize(found)
    assert packed_backend.stats().bytes_live - before < 1.5 * FLOATS.nbytes
    np.testing.assert_array_equal(found.numpy(), eval(line, {"xp": np, "x": FLOATS}), strict=True)


def test_computed_indices_are_stored_in_32_bits(new_backend):
    x = new_backend().asarray(FLOATS)
    taken = x[(abs(x) * 99).astype(int)]
    assert x.device.stats().bytes_live < 2.5 * FLOATS.nbytes
    np.testing.assert_array_equal(taken, FLOATS[(abs(FLOATS) * 99).astype(int)])
    with pytest.raises(IndexError, match="index 1099511627776 "):
        x[(x * 0 + 2**40).astype(int)]


def test_a_list_is_uploaded_in_32_bits(new_backend):
    backend = new_backend()
    kept = backend.asarray(list(range(len(FLOATS))))
    assert kept.dtype == gl.int64 and backend.stats().bytes_live < 1.5 * FLOATS.nbytes


def test_a_write_may_outgrow_the_range(any_backend):
    n = gl.arange(4)
    view = n[1:]
    n[1] = 2**40
    n[gl.asarray([2])] = -(2**35)
    n *= 2**20
    assert view.tolist() == [2**60, -(2**55), 3 * 2**20]


def chain(xp, seed):
    """Integer work whose values cross the ends of int32."""
    rng = np.random.default_rng(seed)
    binary = [
        *(operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod),
        *(operator.and_, operator.or_, operator.xor, xp.maximum, xp.minimum),
        *(lambda a, b: a << (b % 40), lambda a, b: a >> (b % 70), lambda a, b: a ** (b % 5)),
        *(lambda a, b: xp.where(a < b, a, b * 2), lambda a, b: xp.clip(a, -(2**31), b)),
    ]
    unary = [operator.neg, operator.invert, abs, xp.sign, xp.square, xp.sort, xp.cumulative_sum]
    unary += [lambda a: a - xp.sum(a), lambda a: xp.roll(a, 1), lambda a: a + a @ a]
    numbers = [0, 1, -1, 7, 46341, 2**16, 2**30, 2**31 - 1, -(2**31), 2**31, 2**40]
    values = [xp.arange(-3, 5), xp.asarray([int(x) for x in rng.choice(numbers[:9], 8)])]
    for _ in range(8):
        first, second = (values[at] for at in rng.integers(len(values), size=2))
        if rng.random() < 0.3:
            values.append(unary[rng.integers(len(unary))](first))
        else:
            second = second if rng.random() < 0.5 else int(rng.choice(numbers))
            values.append(binary[rng.integers(len(binary))](first, second))
    return values


@pytest.mark.parametrize(("kind", "count"), [("cpu", 400), ("packed", 6)])
def test_random_integer_programs(kind, count, shared_backends):
    with shared_backends(kind), np.errstate(all="ignore"):
        for seed in range(count):
            for found, expected in zip(chain(gl, seed), chain(np, seed), strict=True):
                np.testing.assert_array_equal(found.numpy(), expected, f"seed {seed}", strict=True)


def test_a_kernel_takes_and_gives_them_as_32_bits(packed_backend):
    doubled = gl.register_kernel("doubled", "y = 2 * n(i0);", inputs=["n"], outputs={"y": int})
    found = doubled(gl.argsort(gl.asarray([3.0, 1, 2])))
    assert (found.tolist(), found.dtype, (found / 2).dtype) == ([2, 4, 0], gl.int64, gl.float32)
    assert doubled([1, 2]).tolist() == [2, 4]
    with pytest.raises(OverflowError, match="doubled takes default integers as int32"):
        doubled(gl.arange(3) * 2**30).numpy()
    with pytest.raises(TypeError, match="at most 32 bits"):
        doubled(np.arange(3))


def test_fixed_point_ops_take_them_as_int32(any_backend):
    assert gl.q_shr(gl.asarray([5, 7]), 1).tolist() == [2, 4]
    assert gl.dequantize(gl.asarray([5]), 0.5, 1).tolist() == [2]
    with pytest.raises(OverflowError, match="int32"):
        gl.q_shr(gl.asarray([5, 2**31]), 1).numpy()


def test_an_onnx_model_takes_them_in_its_own_dtype(shared_backends):
    text = '<ir_version: 9, opset_import: ["": 18]> g (int32[n] x) => (int64[1] y) {y=ArgMax(x)}'
    with shared_backends("cpu"):
        model = glbackend.onnx.load(onnx.parser.parse_model(text))
        found = model(gl.arange(5))["y"]
        assert (found.tolist(), (found / 2).dtype) == ([4], gl.float64)
        with pytest.raises(OverflowError, match="'x' is int32"):
            model(gl.arange(5) * 2**30)["y"].numpy()


def test_buffers_and_textures_hold_them_as_32_bits(ctx):
    with gl.Backend("gl", strict=True, context=ctx) as backend:
        buffer = gl.arange(4).to_buffer()
        assert buffer.read() == np.arange(4, dtype=np.int32).tobytes()
        assert gl.arange(4).reshape(2, 2).to_texture().dtype == "i4"
        assert gl.ones((2, 3), dtype=gl.uint8).sum(axis=0).to_buffer().size == 12
        back = backend.from_buffer(buffer, int)
        assert (back.tolist(), back.dtype, (back / 2).dtype) == ([0, 1, 2, 3], gl.int64, gl.float32)
        with pytest.raises(OverflowError, match="a buffer"):
            (gl.arange(4) * 2**30).to_buffer()
    backend.close()
