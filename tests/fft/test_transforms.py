"""Fourier transforms on shaders, against SciPy's in extended precision."""

import numpy as np
import pytest
import scipy.fft

import glbackend as gl
from glbackend.core.driver_profile import GPU
from glbackend.glsl.fourier import butterflies, plan
from glbackend.glsl.storage import Target
from glbackend.graph.plan import plan as plan_steps
from glbackend.runtime.fourier_costs import fourier_effort


def signal(shape, dtype):
    real, imaginary = np.random.default_rng(0).normal(size=(2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def assert_accurate(backend, name, shape, dtype, **options):
    """Within 4 times the error of pocketfft, which NumPy and SciPy share, in the same precision."""
    x, theirs = signal(shape, dtype), getattr(scipy.fft, name)
    exact = theirs(x.astype(np.promote_types(dtype, np.longdouble)), **options)
    found, peer = getattr(gl.fft, name)(backend.asarray(x), **options), theirs(x, **options)
    assert (found.dtype, found.shape) == (peer.dtype, peer.shape)
    # Where `longdouble` is only a double, the reference has an error of its own.
    least = np.finfo(dtype).eps * (2 if np.finfo(exact.dtype).eps == np.finfo(dtype).eps else 0.2)
    allowed = 4 * max(np.linalg.norm(peer - exact), least * np.linalg.norm(exact))
    assert np.linalg.norm(found.numpy() - exact) <= allowed, (name, shape, options)


def test_every_short_length(gl_backend):
    for length in (
        (*range(1, 66), 113, 127, 131) if gl_backend._engine.settings.packed else (1, 16, 61, 131)
    ):
        # In three lines, an odd length shares texels with its neighbours.
        assert_accurate(gl_backend, "fft", (3, length), "c8")


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((1 << 16,), 0),
        ((5, 15 * 256), 1),
        ((5, 1001), 1),
        ((2, 256, 36), 1),
        ((64, 513), 0),
        ((3, 131, 5), 1),
        ((100_003,), 0),  # a prime, whose chirp squares numbers past 2^32
    ],
)
def test_long_lengths_along_any_axis(packed_backend, shape, axis):
    assert_accurate(packed_backend, "ifft", shape, "c8", axis=axis)


def test_a_long_length_with_one_element_a_texel(shared_backends):
    assert_accurate(shared_backends("scalar"), "fft", (4, 4096), "c8")


@pytest.mark.parametrize(
    ("kind", "length"), [*(("packed", n) for n in (1, 2, 6, 15, 64, 131, 262)), ("scalar", 32)]
)
def test_real_and_hermitian_signals(shared_backends, kind, length):
    gl_backend = shared_backends(kind)
    for name, inverse in (("rfft", "irfft"), ("ihfft", "hfft")):
        for axis, other in ((1, (3,)), (0, (4,))):
            whole, half = ((*other, n)[:: 2 * axis - 1] for n in (length, length // 2 + 1))
            assert_accurate(gl_backend, name, whole, "f4", axis=axis)
            assert_accurate(gl_backend, inverse, half, "c8", n=length, axis=axis)


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "options"),
    [
        ("fft", (3, 1001), "c16", {}),
        ("ifft", (8**5,), "c16", {}),
        ("fft", (2, 131), "c16", {"norm": "ortho"}),
        ("rfft", (3, 64), "f8", {}),
        ("irfft", (3, 33), "c16", {}),
    ],
)
def test_double_precision(packed_backend, needs_doubles, name, shape, dtype, options):
    assert_accurate(packed_backend, name, shape, dtype, **options)


@pytest.mark.parametrize("norm", ["backward", "ortho", "forward"])
def test_several_axes_with_padding_and_cutting(packed_backend, norm):
    options = {"s": (8, 16), "axes": (2, 0), "norm": norm}
    for name, dtype in (("fftn", "c8"), ("ifftn", "f4"), ("rfftn", "f4"), ("irfftn", "c8")):
        assert_accurate(packed_backend, name, (11, 3, 9), dtype, **options)


def test_exact_answers_and_empty_inputs(packed_backend):
    assert gl.fft.fft(gl.ones(64)).tolist() == [64] + [0] * 63
    assert gl.fft.fft(gl.asarray([1, 2, 3, 4])).tolist() == [10, -2 + 2j, -2, -2 - 2j]
    assert gl.fft.rfft(gl.asarray(signal((131,), "f4"))).numpy()[0].imag == 0
    assert gl.fft.fft(gl.zeros((2, 0)), n=4).tolist() == [[0] * 4] * 2
    assert gl.fft.rfftn(gl.zeros((0, 3, 8)), axes=(1, 2)).numpy().shape == (0, 3, 5)


def test_nan_stays_in_its_line_and_unused_imaginary_parts_are_ignored(packed_backend):
    for length in (15, 64, 131):
        x = signal((3, length), "c8")
        x[1, 2] = np.nan
        assert np.isnan(gl.fft.fft(gl.asarray(x)).numpy()).sum(1).tolist() == [0, length, 0]
        x.imag[:, 0] = np.inf
        assert np.isfinite(gl.fft.irfft(gl.asarray(x[::2]), n=length).numpy()).all()


@pytest.mark.parametrize(("name", "axis"), [("rfft", 2), ("ifft", 0), ("irfft", 1)])
def test_numpy_kernels_work_in_blocks_and_give_numpys_bits(shared_backends, name, axis):
    x = signal((70, 301, 16), "f4" if name == "rfft" else "c8")
    found = getattr(gl.fft, name)(shared_backends("cpu").asarray(x)[::-1], axis=axis)
    np.testing.assert_array_equal(
        found.numpy(), getattr(np.fft, name)(x[::-1], axis=axis), strict=True
    )


def test_a_fused_operand_inside_jit(packed_backend):
    smooth = gl.jit(lambda x, width: gl.fft.irfft(gl.fft.rfft(x) * gl.exp(-width * bins), n=131))
    x, bins = signal((131,), "f4"), gl.arange(66)
    for width in (0.1, 0.3):
        want = np.fft.irfft(np.fft.rfft(np.float64(x)) * np.exp(-width * np.arange(66)), 131)
        np.testing.assert_allclose(smooth(x, width).numpy(), want, atol=1e-6)


def test_fragment_shaders_alone_serve_long_lengths(new_backend):
    assert_accurate(new_backend(launch="fragment"), "fft", (1 << 15,), "c8")


@pytest.mark.parametrize(("workgroups", "most"), [(True, 5), (False, 7)])
def test_a_million_points_take_few_launches(workgroups, most):
    conditions = plan.Conditions.of(4, workgroups, False, 1, 1 << 20)
    assert plan.complex_route(1 << 20, conditions).launches <= most
    assert plan.complex_route(1_000_003, conditions).launches <= 3 * (most + 1) + 4


@pytest.mark.parametrize("radix", [2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 15, 16])
def test_each_butterflys_text_is_a_transform(radix):
    """The generated statements, run as Python, since compiling them all would be slow."""
    x, done, k, found = signal((radix,), "c16"), 5, 3, {}
    names = {
        "first": None,
        "place": None,
        "k": k,
        "u_done": type("Divisor", (), {"x": done}),
        "term": lambda first, r: x[r],
        "root": lambda k, power: np.exp(2j * np.pi * k * power / (done * radix)),
        "quarter_turned": lambda z: 1j * z,
        "store_result": lambda place, q, z: found.update({q: z}),
        **{"plus": np.add, "minus": np.subtract, "times": np.multiply, "scaled": np.multiply},
        "PART": float,
    }
    for line in butterflies.every_result(radix, doubles=False).splitlines()[1:-1]:
        exec(line.strip().removeprefix("Z "), names)
    want = [sum(x * names["root"](k + q * done, np.arange(radix))) for q in range(radix)]
    np.testing.assert_allclose([found[q] for q in range(radix)], want, atol=1e-13)


def test_placement_expects_a_gpu_to_win_only_at_length():
    def wins(*shape):
        (step,) = plan_steps([gl.fft.fft(gl.Backend("cpu").asarray(np.zeros(shape, "c8")))._node])
        work = fourier_effort(step.kernel.operation, step.kernel, Target(4, 16384, workgroups=True))
        return (
            work.launches * GPU.rates.launch + work.reads * GPU.rates.element
            < work.numpy_nanoseconds
        )

    assert (wins(1024), wins(256, 1024)) == (False, True)
