"""Each fusion rule for shaders: how many launches it leaves, and that the values are right."""

from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import glbackend as gl
from glbackend.graph.plan import plan
from tests.support.product_backends import small_integers, use_profile

PADS = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


@pytest.fixture(scope="module")
def backends():
    opened = {}
    yield opened
    for backend in opened.values():
        backend.close()


@pytest.fixture(params=["fragment", "fragment-scalar", "fragment-gpu", "auto-gpu"])
def backend(request, backends, shared_backends):
    shared_backends("packed")  # skips if there is no driver
    launch, _, option = request.param.partition("-")
    if request.param not in backends:
        made = gl.Backend("gl", strict=True, launch=launch, packed=option != "scalar")
        backends[request.param] = made
        if option == "gpu":
            use_profile(made, option)
    with backends[request.param] as chosen:
        yield chosen


@contextmanager
def launching(backend, count):
    before = backend.stats().launches
    yield
    assert backend.stats().launches - before == count


def check(backend, count, function, *arrays):
    """`function(xp, *arrays)` gives exactly what NumPy does, in `count` launches."""
    expected = function(np, *[array.copy() for array in arrays])
    tensors = [gl.asarray(array) for array in arrays]
    with launching(backend, count):
        found = function(gl, *tensors)
        found, expected = [x if isinstance(x, tuple) else (x,) for x in (found, expected)]
        gl.realize(*found)
    for tensor, array in zip(found, expected, strict=True):
        assert_array_equal(tensor.numpy(), array)


def norm_launches(backend):
    """A GPU's workgroups go on from a line's totals to its elements."""
    profile = backend._engine.device.target.profile
    return 1 if profile.compute and profile.shared_memory else 2


def five_points(u):
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]


def gray_scott(xp, u, v):
    def laplacian(a):
        return sum(xp.roll(a, shift, axis=axis) for shift in (1, -1) for axis in (0, 1)) - 4 * a

    reaction = u * v * v
    return u + 2 * laplacian(u) - reaction + 3 * (1 - u), v + laplacian(v) + reaction - 5 * v


def pad(xp, x, mode):
    return np.pad(x, 1, PADS[mode]) if xp is np else gl.nn.pad(x, (1, 1, 1, 1), mode)


@pytest.mark.parametrize("shape", [(40, 44), (37, 35)])
def test_a_gray_scott_step(backend, shape):
    check(backend, 1, gray_scott, *small_integers(2, *shape))


def test_each_further_step_is_one_more_launch(backend):
    def three_steps(xp, u, v):
        for _ in range(3):
            u, v = (x % 7 for x in gray_scott(xp, u, v))
        return u, v

    check(backend, 3, three_steps, *small_integers(2, 9, 10, dtype=np.int32))


def fixed_edges(u):
    u[0], u[-1], u[:, 0], u[:, -1] = 1, 2, 3, 4


def insulated_edges(u):
    u[0] = u[1]
    u[-1] = u[-2]
    u[:, 0] = u[:, 1]
    u[:, -1] = u[:, -2]


def periodic_edges(u):
    u[1:-1, 0] = u[1:-1, -2]
    u[1:-1, -1] = u[1:-1, 1]
    u[0] = u[-2]
    u[-1] = u[1]


@pytest.mark.parametrize("shape", [(40, 44), (7, 5)])  # small writes wait only in the first
@pytest.mark.parametrize("edges", [fixed_edges, insulated_edges, periodic_edges])
def test_a_heat_step_with_its_boundaries(backend, edges, shape):
    def step(xp, u):
        u[1:-1, 1:-1] += 2 * five_points(u)
        edges(u)
        return u

    check(backend, 1, step, small_integers(*shape))


def test_a_copy_of_a_slice_that_was_written_since_keeps_the_old_values(backend):
    def swap(xp, u):
        first = xp.asarray(u[0], copy=True)
        u[0] = u[3]
        u[3] = first
        return u

    check(backend, 1, swap, small_integers(5, 6))


@pytest.mark.parametrize("mode", PADS)
def test_a_stencil_of_a_padded_array(backend, mode):
    for shape in [(8, 12), (7, 5)]:
        check(backend, 1, lambda xp, x: five_points(pad(xp, x, mode)), small_integers(*shape))
    check(backend, 1, lambda xp, x: pad(xp, (x * x).T[1:], mode) + 1, small_integers(6, 7))


def test_a_stencil_of_27_points(backend):
    def box(xp, x):
        return sum(x[i : i + 3, j : j + 4, k : k + 5] for i, j, k in np.ndindex(3, 3, 3))

    check(backend, 1, box, small_integers(5, 6, 7, dtype=np.int32))


def test_tile_repeat_concat_and_stack(backend):
    def mixed(xp, x, y):
        joined = xp.concat([x + 1, y[:, :2], -x[:, ::-1][:, :4]], axis=1)
        stacked = xp.reshape(xp.stack([x, y * 2], axis=-1), (3, 12))
        return xp.tile(x, (1, 2)) * xp.repeat(y, 2, axis=1) + joined - stacked

    check(backend, 1, mixed, *small_integers(2, 3, 6))


def test_a_costly_value_is_not_computed_for_a_whole_array(backend):
    x = gl.asarray(np.zeros((9, 8), np.float32))
    with launching(backend, 2):
        x[2] = gl.exp(x[0, ::-1])
        assert x.numpy().sum() == 8


def test_results_of_one_shape_share_a_launch_whatever_their_dtypes(backend):
    def results(xp, x):
        square = x * x
        return square, square > 9, xp.astype(square + x, xp.int8), xp.astype(x, xp.float16).T

    check(backend, 1, results, small_integers(5, 5))
    check(backend, 2, lambda xp, x: tuple(x + k for k in range(6)), small_integers(5, 5))
    check(backend, 2, lambda xp, x: (y := x * x, y + y.T), small_integers(5, 5))


def test_an_exported_kernel_has_two_outputs_at_most():
    x = gl.Backend("cpu").asarray(small_integers(5, 5))
    assert [len(step.outputs) for step in plan([(x + k)._node for k in range(4)])] == [2, 2]


def test_packed_nibbles_are_one_operand_that_loads_each_byte_once(everything_waits):
    with gl.Backend("cpu"):
        packed = gl.astype(gl.asarray(np.ones((8, 4), np.uint8)), gl.int32)
        weights = gl.reshape(gl.stack([packed & 15, packed >> 4], axis=-1), (8, 8)) - 8
        result = gl.asarray(small_integers(8)) @ (gl.astype(weights, gl.float32) * 0.5).T
    (step,) = plan([result._node])
    instructions = step.kernel.operands[1].expression.instructions
    assert [x.action for x in instructions].count("load") == 1


def test_work_after_a_reduction(backend):
    def layer(xp, x, bias):
        return xp.maximum(xp.reshape(xp.sum(x * x, axis=1), (2, 3)) - bias * 20, 0) > 5

    check(backend, 1, layer, small_integers(6, 9), small_integers(3))


def test_a_total_that_was_fused_away_is_computed_again_only_once(backend):
    total = gl.sum(gl.asarray(small_integers(6, 9)), axis=1)
    for factor in (2, 3):
        assert_array_equal((total * factor).numpy(), small_integers(6, 9).sum(1) * factor)
    with launching(backend, 0):
        gl.realize(total)


def softmax_by_hand(x):
    powers = gl.exp(x - gl.max(x, axis=-1, keepdims=True))
    return powers / gl.sum(powers, axis=-1, keepdims=True)


def norm_by_hand(x):
    centred = x - gl.mean(x, axis=-1, keepdims=True)
    return centred / gl.sqrt(gl.mean(centred * centred, axis=-1, keepdims=True) + 1e-5)


def normalized(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


ROWS = np.random.default_rng(0).standard_normal((13, 384)).astype(np.float32)


@pytest.mark.parametrize("softmax", [gl.nn.softmax, softmax_by_hand])
def test_softmax(backend, softmax):
    x = ROWS * 20
    x[1] += 1e6
    x[2, ::2], x[3], x[4, 7], x[5, 9] = -np.inf, -np.inf, np.nan, np.inf
    with launching(backend, norm_launches(backend)):
        found = softmax(gl.asarray(x)).numpy()
    with np.errstate(invalid="ignore"):
        expected = special.softmax(x.astype(np.float64), -1)
    assert_allclose(found, expected, rtol=1e-5, atol=1e-37)


def test_layer_norm(backend):
    x, weight, bias = ROWS.copy(), ROWS[0], ROWS[1]
    x[1] += 1e6
    x[2, 5], x[3, 0] = np.nan, np.inf
    with np.errstate(invalid="ignore"):
        expected = normalized(x.astype(np.float64)) * weight + bias
    x[4], expected[4] = x[4] * 1e30, np.nan  # its squares overflow
    with launching(backend, norm_launches(backend)):
        found = gl.nn.layer_norm(gl.asarray(x), 384, gl.asarray(weight), gl.asarray(bias)).numpy()
    assert_allclose(found, expected, atol=3e-6)


def test_a_norm_by_hand(backend):
    with launching(backend, norm_launches(backend)):
        found = norm_by_hand(gl.asarray(ROWS[:, :383])).numpy()
    assert_allclose(found, normalized(ROWS[:, :383].astype(np.float64)), atol=2e-6)


@pytest.mark.parametrize("axis", [0, 1, 2, (1, 2)])
def test_statistics_that_read_each_other_along_any_axis(backend, axis):
    def spread(xp, x):
        low = xp.min(x, axis=axis, keepdims=True)
        width = xp.max(x - low, axis=axis, keepdims=True)
        return xp.sum((x - low) * width, axis=axis, keepdims=True) + low

    check(backend, 1, spread, small_integers(5, 6, 7))


def test_a_statistic_of_another_line_waits_for_its_own_launch(backend):
    def crossed(xp, x):
        return xp.sum(x - xp.max(x, axis=1), axis=1)

    check(backend, 2, crossed, small_integers(6, 6))


def test_long_rows_are_still_split(backend):
    x = np.random.default_rng(1).standard_normal((2, 9000)).astype(np.float32)
    result = gl.nn.softmax(gl.asarray(x))
    assert "max+sum" not in gl.explain(result)
    assert "max+sum" in gl.explain(gl.nn.softmax(gl.asarray(ROWS)))
    assert_allclose(result.numpy(), special.softmax(x.astype(np.float64), -1), rtol=2e-6)


def test_the_longest_fused_lines_stay_inside_the_loop_cap(new_backend):
    backend = new_backend(launch="fragment")
    device = backend._engine.device
    device.target = device.target._replace(
        profile=device.target.profile._replace(busy_invocations=8)
    )

    def spread(xp, x, y):
        return xp.sum(x.T * y.T - xp.max(x.T + y.T, axis=1, keepdims=True), axis=1)

    with backend:
        check(backend, 1, spread, *small_integers(2, 8191, 5))


def test_fusion_changes_no_bit(new_backend):
    def steps(u, v):
        u, v = gray_scott(gl, u, v)
        u[1:-1, 1:-1] += 0.3 * gl.tanh(five_points(u))
        insulated_edges(u)
        return five_points(pad(gl, u / v, "reflect")), u * 1e-3 + v

    arrays = np.random.default_rng(2).standard_normal((2, 33, 35)).astype(np.float32)
    results = [steps(*map(new_backend(fuse=fuse).asarray, arrays)) for fuse in (True, False)]
    gl.realize(*results[0])
    for fused, unfused in zip(*results, strict=True):
        assert fused.numpy().tobytes() == unfused.numpy().tobytes()


@pytest.mark.llvmpipe
def test_a_long_blur_reuses_its_programs_on_llvmpipe(new_backend):
    backend, x = new_backend(), small_integers(3, 100)
    blurred = [sum(k * a[:, k : k + 32] for k in range(69)) for a in (backend.asarray(x), x)]
    assert_array_equal(blurred[0].numpy(), blurred[1])
    assert backend.stats().compiles <= 3 < backend.stats().launches


def test_writes_to_columns_wait_as_those_to_rows_do(new_backend):
    x, launches = small_integers(64, 64), []
    for columns in (False, True):
        backend = new_backend()
        v = backend.asarray(x).T if columns else backend.asarray(x)
        for i in range(1, 64):
            v[i] += v[i - 1]
        assert_array_equal(v.numpy(), np.cumsum(x.T if columns else x, 0))
        launches.append(backend.stats().launches)
    assert launches[1] <= 1.3 * launches[0]
