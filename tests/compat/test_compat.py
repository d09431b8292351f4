"""Each name in `gl.compat` against its definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glbackend as gl
from glbackend.core.dtypes import NARROW
from glbackend.qualification.samples import random_values
from tests.compat.compat_definitions import DEFINITIONS, NOT_ELEMENTWISE

NAMES = [(engine, name) for engine, kernels in DEFINITIONS.items() for name in kernels]


def inputs_of(dtype, arity):
    """64 values each. The floats are quarters, so that ties and equal operands come up."""
    rng = np.random.default_rng(1)
    if np.dtype(dtype).kind != "f":
        return [random_values(np.dtype(dtype), 64, rng) for _ in range(arity)]
    quarters = np.append(np.resize(np.arange(-15, 16) / 4, 63), np.nan)
    return [rng.permutation(quarters).astype(dtype) for _ in range(arity)]


def check(backend, engine, name, dtype):
    definition = DEFINITIONS[engine][name]
    inputs, params = inputs_of(dtype, definition.arity), definition.params or {}
    got = gl.compat.kernel(engine, name)(*map(backend.asarray, inputs), **params).numpy()
    with np.errstate(all="ignore"):
        wide = [x.astype(np.float64) if x.dtype.kind == "f" else x for x in inputs]
        want = definition.function(*wide, **params).astype(definition.result or dtype)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    tolerance = 8 * np.finfo(got.dtype).eps if got.dtype.kind == "f" else 0
    assert_allclose(got, want, rtol=tolerance, err_msg=dtype)


@pytest.mark.parametrize(("engine", "name"), NAMES)
def test_each_dtype_on_numpy(shared_backends, engine, name):
    for dtype in DEFINITIONS[engine][name].dtypes:
        check(shared_backends("cpu"), engine, name, dtype)


@pytest.mark.parametrize(("engine", "name"), NAMES)
def test_one_launch_on_a_shader(gl_backend, engine, name):
    before = gl_backend.stats().launches
    check(gl_backend, engine, name, DEFINITIONS[engine][name].dtypes[0])
    assert gl_backend.stats().launches <= before + 1


@pytest.mark.parametrize("engine", ["megengine", "tract"])
def test_other_dtypes_are_refused(shared_backends, engine):
    backend = shared_backends("cpu")
    for name, definition in DEFINITIONS[engine].items():
        for dtype in {dtype.name for dtype in NARROW} - set(definition.dtypes):
            inputs = [backend.asarray([1], dtype)] * definition.arity
            with pytest.raises(TypeError, match=f"{name} takes .*, not {dtype}"):
                gl.compat.kernel(engine, name)(*inputs, **definition.params or {})


@pytest.mark.parametrize("engine", DEFINITIONS)
def test_names(engine):
    assert gl.compat.names(engine) == sorted(
        [*DEFINITIONS[engine], *NOT_ELEMENTWISE.get(engine, [])]
    )


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(ValueError, match="did you mean 'H_SWISH'"):
        gl.compat.kernel("megengine", "hswish")
    with pytest.raises(ValueError, match="megengine, tfjs, tract, webdnn, xnnpack"):
        gl.compat.names("onnx")


@pytest.mark.parametrize(
    ("engine", "name", "dtype", "inputs", "want"),
    [
        ("megengine", "FLOOR_DIV", "float32", [[1], [0.1]], [10]),
        ("megengine", "FLOOR_DIV", "int8", [[-7], [2]], [-4]),
        ("megengine", "MOD", "int8", [[-7], [2]], [1]),
        ("megengine", "FUSE_ADD_RELU", "int8", [[100, -100], [100, -100]], [-56, 0]),
        ("megengine", "FAST_TANH", "float16", [[9000]], [1000]),
        ("megengine", "FAST_TANH", "float32", [[9e30]], [1e30]),
        ("megengine", "FAST_TANH_GRAD", "float32", [[1e30], [9]], [1]),
        ("webdnn", "Select", "float32", [[1, 2, 0], [5], [6]], [5, 6, 6]),
        ("tract", "SubF", "float16", [[1], 5], [4]),
        ("tract", "Max", "float32", [[np.nan, 7], 5], [5, 7]),
    ],
)
def test_quirks(any_backend, engine, name, dtype, inputs, want):
    operands = [gl.asarray(x, dtype) if isinstance(x, list) else x for x in inputs]
    got = gl.compat.kernel(engine, name)(*operands)
    assert got.dtype == dtype
    assert_allclose(got.numpy(), want, rtol=3e-7)


def test_webdnn_along_axes(any_backend):
    x, bias = np.arange(24, dtype=np.float32).reshape(2, 3, 4), np.float32([10, 20, 30])
    add_bias = gl.compat.kernel("webdnn", "AxiswiseBias")
    for axis in 1, -2:
        assert_array_equal(add_bias(gl.asarray(x), bias, axis=axis).numpy(), x + bias[:, None])
    with pytest.raises(ValueError, match=r"has shape \(4,\), not \(3,\)"):
        add_bias(gl.asarray(x), bias, axis=2)
    transposed = gl.compat.kernel("webdnn", "Transpose")(gl.asarray(x), axes=(2, 0, 1))
    assert_array_equal(transposed.numpy(), x.transpose(2, 0, 1))


def test_tract_kernels_in_which_elements_meet(any_backend):
    mmm, largest, total, softmax_l2 = (
        gl.compat.kernel("tract", name) for name in NOT_ELEMENTWISE["tract"]
    )
    x, levels = gl.asarray([[1.0, 3.0], [-2.0, 3.0]]), gl.asarray([[-128, 127]], gl.int8)
    assert (largest(x).item(), total(x).item()) == (3, 5)
    powers, their_sum = softmax_l2(x, max=3.0)
    assert_allclose(powers.numpy(), np.exp([[-2, 0], [-5, 0]]), rtol=1e-6)
    assert their_sum.item() == pytest.approx(2 + np.exp(-2) + np.exp(-5))
    assert_array_equal(mmm(levels, levels.T).numpy(), np.int32([[32513]]), strict=True)
