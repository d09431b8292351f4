"""`errstate` with "raise" raises where NumPy does, and nowhere else."""

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp

ARRAYS = {
    "big": np.float32([1, 3e38]),
    "small": np.float32([1, 1e-30]),
    "v": np.float32([0, 2]),
    "odd": np.float32([np.inf, np.nan]),
    "i": np.int32([0, 2]),
}
CALLS = [
    *("big * 10", "big / 2", "1 / v", "v / v", "small * small", "v * v", "odd + 1", "odd - odd"),
    *("np.sqrt(-v)", "np.log(v)", "np.exp(-200 * v)", "(big + 0).sum()", "big @ big", "v / 1e300"),
    *("np.cumsum(np.tile(big, 2))", "np.var(big)", "np.nansum(odd)", "np.multiply.reduce(big * 1)"),
    *("5 // i", "i % i", "i // 2", "odd.astype('i4')", "v.astype('i4')", "big.astype('f2')"),
    *("np.add(big, big, out=big)", "big.__imul__(big)", "np.divide(1, v, v, where=v > 0)"),
    *("i.__setitem__(..., odd)", "v.__setitem__(0, 1e300)", "np.add.at(big, [1], big[1:])"),
    *("odd > 0", "np.sort(odd)", "np.sinc(v)", "np.float32(3e38) * v", "np.log(0.0)"),
]


def raises(call, module, **responses):
    names = {name: module.array(array) for name, array in ARRAYS.items()}
    with module.errstate(**{"all": "ignore", **responses}):
        try:
            np.asarray(eval(call, {"np": module, **names}))
        except FloatingPointError:
            return True
    return False


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("kind", ["packed", "cpu"])
def test_each_kind_of_error_is_numpys(call, kind, shared_backends):
    with shared_backends(kind):
        for error in ("all", "over", "under", "divide", "invalid"):
            assert raises(call, gnp, **{error: "raise"}) == raises(call, np, **{error: "raise"})


def test_large_work_on_the_host_raises_and_still_writes(shared_backends):
    with shared_backends("cpu"), gnp.errstate(over="raise"):
        a = gnp.full(1 << 18, 1e308)
        assert (a / 2)[0] == 5e307
        with pytest.raises(FloatingPointError, match="overflow encountered in multiply"):
            a *= 10
        assert a[-1] == np.inf


def test_ordinary_results_are_not_downloaded(packed_backend):
    a = gnp.arange(1, 100, dtype="f4")
    before = packed_backend.stats()
    with gnp.errstate(all="raise"):
        gnp.sqrt(a)
    after = packed_backend.stats()
    assert (after.downloads, after.cpu_kernels) == (before.downloads + 1, before.cpu_kernels)


def test_a_jitted_function_follows_the_state_of_each_call(any_backend):
    scaled, big = gl.jit(lambda a: (a * 10)[:1]), gnp.array(ARRAYS["big"])
    with gnp.errstate(over="raise"):
        assert scaled(big / 100).tolist() == pytest.approx([0.1])
    before = any_backend.stats().traces
    assert scaled(big).tolist() == [10]
    assert any_backend.stats().traces == before + 1
    with gnp.errstate(over="raise"), pytest.raises(FloatingPointError):
        scaled(big)


def test_a_jitted_function_may_set_and_catch_it(any_backend):
    @gl.jit
    def inverse(a):
        try:
            with gnp.errstate(divide="raise"):
                return 1 / a
        except FloatingPointError:
            return -a

    assert inverse(gnp.array([1, 2], "f4")).tolist() == [1, 0.5]
    assert inverse(gnp.array([0, 2], "f4")).tolist() == [0, -2]


def test_a_users_function_raises_inside_ours(shared_backends):
    with shared_backends("cpu"), gnp.errstate(divide="raise"):
        for apply in (gnp.vectorize(np.log), lambda a: gnp.apply_along_axis(gnp.log, 0, a)):
            with pytest.raises(FloatingPointError):
                apply(gnp.zeros(2))
        assert gnp.random.default_rng(0).weibull(0, 3).tolist() == [0, 0, 0]
