"""A size, an offset or a stride may be one of NumPy's integers, and nothing wraps."""

import re

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp

# Each number in braces is given as a Python int, and then as NumPy's.
CALLS = """
gl.eye({100}, {120}, k={100}); gl.tril(m, k={127}); gl.triu(m, k={100}); gl.triu(m, k={0})
gl.diff(m, n={2}); gl.linspace(0, 1, {127}); gl.repeat(m, {100}, axis=0); gl.top_k(m, {100})[0]
gl.roll(m, {100}); gl.tile(m, ({2}, {3})); gl.arange({100}, {127}, {20}, dtype=gl.int32)
gl.linalg.diagonal(m, offset={100}); gl.linalg.trace(m, offset={100}); m[{100} : {127} : {20}]
gl.fft.fft(m, n={127}); gl.fft.irfft(m + 0j, n={127}); gl.fft.fftfreq({127}); gl.fft.rfftfreq({127})
gl.fft.fftn(m, s=({100}, {127}), axes=(0, 1)); gl.fft.hfft(m + 0j, n={127})
nn.avg_pool2d(p, {20}, {3}, {2}); nn.max_pool2d(p, {20}, {3}, {2}, {2}); nn.pad(p, ({100}, {100}))
nn.conv2d(p, p[..., :3, :3], stride={2}, padding={100}, dilation={64})
nn.conv_transpose2d(p[..., :3, :3], p[..., :3, :3], stride={100}, padding={1}, dilation={64})
nn.interpolate(p, ({100}, {127})); nn.group_norm(m[None], {65})
nd.uniform_filter(m, {100}, origin={3}); nd.maximum_filter1d(m, {100}, origin={40})
nd.gaussian_filter1d(m, 9, radius={100}); nd.median_filter(m, {3}, origin={1})
nd.correlate1d(m, [1, 2, 3], origin={1}); nd.convolve(m, m[:3, :3], origin={1})
nd.convolve1d(m, [1, 2, 3, 4], origin={1}); nd.binary_dilation(m > 2, iterations={3}, origin={1})
gnp.hanning({10}); gnp.hamming({10}); gnp.bartlett({10}); gnp.blackman({10})
gnp.tril_indices({100}, -1)[0]; gnp.triu_indices({100}, {1})[1]; gnp.fft.fftfreq({127})
gnp.unpackbits(gnp.ones(2, "u1"), count={20}); gnp.rot90(m, {3}); gnp.tri({100}, {127}, {100})
gnp.array_split(m, {100})[99]; gnp.diag(m[0], {127})
gnp.random.default_rng(0).integers({100}, {127}, {100}, endpoint=True)
"""
M = np.random.default_rng(0).normal(size=(130, 140)).astype(np.float32)


@pytest.mark.parametrize("call", re.split("; |\n", CALLS.strip()))
def test_the_result_is_that_for_pythons(call, shared_backends, everything_waits):
    with shared_backends("cpu"):
        m = gl.asarray(M)
        names = {"gl": gl, "gnp": gnp, "nn": gl.nn, "nd": gl.ndimage, "np": np, "m": m}
        names["p"] = m[None, None]
        expected = eval(re.sub(r"\{(\d+)\}", r"\1", call), names).numpy()
        for kind in ("int8", "uint8", "uint64"):
            found = eval(re.sub(r"\{(\d+)\}", rf"np.{kind}(\1)", call), names)
            np.testing.assert_array_equal(found.numpy(), expected, kind, strict=True)


@pytest.mark.parametrize("kind", [np.int8, np.uint8, np.uint64])
def test_shaders_give_numpys_result_for_the_same_python_int(kind, packed_backend, needs_doubles):
    for name in ("bartlett", "blackman", "hamming", "hanning"):
        found = getattr(gnp, name)(kind(100)).numpy()
        np.testing.assert_allclose(found, getattr(np, name)(100), 0, 1e-14, strict=True)
    found = gnp.triu_indices(kind(100), kind(1))[1].numpy()
    np.testing.assert_array_equal(found, np.triu_indices(100, 1)[1], strict=True)
    np.testing.assert_allclose(gl.fft.fftfreq(kind(127)).numpy(), np.fft.fftfreq(127), 1e-6)
    groups = M.astype(np.float64).reshape(65, -1)
    expected = (groups - groups.mean(1)[:, None]) / np.sqrt(groups.var(1)[:, None] + 1e-5)
    found = gl.nn.group_norm(gl.asarray(M[None]), kind(65)).numpy()
    np.testing.assert_allclose(found.reshape(65, -1), expected, 0, 1e-5)
