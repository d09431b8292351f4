"""A view in another dtype shares its elements, as NumPy's does, or else refuses writes."""

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp
from tests.numpy.table import M, assert_same

DTYPES = ["i1", "u2", "f2", "i4", "f4", "u8", "f8", "c8", "c16"]
BYTES = np.random.default_rng(0).integers(256, size=(3, 64), dtype=np.uint8)
BYTES[0] = np.uint64([1, 0x7FF0000000000001, 0x7F800001_00000001, 0x7C01_0001_FE01_8000] * 2).view(
    "u1"
)


@pytest.fixture
def on_numpy_kernels(shared_backends):
    with shared_backends("cpu"):
        yield


@pytest.mark.parametrize("source", DTYPES)
def test_reads_and_writes_keep_every_bit(source, on_numpy_kernels):
    for target in DTYPES:
        outcomes = []
        for module in (gnp, np):
            x = module.array(BYTES.view(source))
            view = x[1:].view(target)
            x[1] = x[0]
            view[1, ::2] = view[0, 1::2]
            outcomes.append((x.tobytes(), view.tobytes(), view.shape))
        assert outcomes[0] == outcomes[1], target


@pytest.mark.parametrize(("source", "target"), [("f8", "u4"), ("u2", "f2"), ("c8", "i8")])
def test_shaders_keep_subnormals_and_the_bits_of_nan(source, target, gl_backend):
    x = gnp.array(BYTES.view(source))
    view = x.view(target)
    view[1] = view[0]
    assert x.tobytes() == view.tobytes() == BYTES[[0, 0, 2]].tobytes()


def test_what_cannot_be_shared_is_refused(on_numpy_kernels):
    x = gnp.array(M)
    for view in ((x > 0).view("u1"), gnp.broadcast_to(x, (2, 3, 4)).view("i4"), x.imag):
        with pytest.raises(ValueError, match="read-only"):
            view[...] = 1
    with pytest.raises(ValueError, match="contiguous last axis"):
        x.T.view("f8")
    with pytest.raises(ValueError, match="cannot hold"):
        x[:, :3].view("f8")
    with pytest.raises(AttributeError, match="in place"):
        x.T.shape = -1
    assert gnp.shares_memory(x, x.view("i4")) and not gnp.shares_memory(x[0], x[1].view("i4"))


def test_jit_follows_the_views(on_numpy_kernels):
    def program(module, wrap):
        z, captured = module.array(M + 1j), module.array(M)
        bits = captured.view("i4")

        @wrap
        def step(z, part):
            z.imag *= 2
            part += z.real
            captured[0] += 1
            return z.real, bits + 0

        other = module.array(M * 1j)
        for _ in range(2):
            real, seen = step(z, other.imag)
            real += 1
        return z, other, captured, seen

    assert_same(program(gnp, gl.jit), program(np, lambda step: step))


def test_jit_refuses_a_write_that_it_could_not_follow(on_numpy_kernels):
    z = gnp.array(M + 1j)
    with pytest.raises(ValueError, match="view in another dtype"):
        gl.jit(lambda z, part: z.__iadd__(1) + part)(z, z.real)


def test_windows_stay_inside_the_storage_and_overlapping_ones_are_read_only(on_numpy_kernels):
    x, tricks = gnp.arange(6), gnp.lib.stride_tricks
    tricks.as_strided(x, (2, 2), (24, 8))[...] = 9
    assert x.tolist() == [9, 9, 2, 9, 9, 5]
    with pytest.raises(ValueError, match="read-only"):
        tricks.sliding_window_view(x, 2, writeable=True)[0] = 1
    with pytest.raises(ValueError, match="outside"):
        tricks.as_strided(x, (4, 2), (16, 8))


@pytest.mark.parametrize("wrap", [lambda step: step, gl.jit], ids=["eager", "jitted"])
def test_a_row_is_a_view_at_a_scalar_and_a_copy_at_a_0d_array(any_backend, wrap):
    def step(x, at):
        row = x[at]
        row += 1

    x, step = gnp.zeros((3, 2), "i4"), wrap(step)
    step(x, gnp.array(0))
    step(x, gnp.array([5, 1])[1])
    step(x, gnp.random.default_rng(0).integers(2, 3))
    assert x.tolist() == [[0, 0], [1, 1], [1, 1]]


@pytest.mark.parametrize(
    "step",
    [
        "z.view('f8').view('c16')",
        "z.view('f8')[2:].view('c16')",
        "z.view('u1')[1:-15].view('c16')",
        "z.reshape(1, -1).view('i2').T.T.view('c16')[0]",
    ],
)
def test_views_of_views_form_no_chain(step, on_numpy_kernels):
    outcomes = []
    for module in (gnp, np):
        z = first = module.arange(2010) * (1 + 2j)
        for _ in range(2000):
            z = eval(step)
        z[-1] = 7
        outcomes.append((z.tobytes(), first.tobytes()))
    assert outcomes[0] == outcomes[1]


def test_random_chains_of_views_read_and_write_as_numpys_do(on_numpy_kernels):
    rng, steps = np.random.default_rng(3), 0
    keys = ["[...]", "[1:]", "[::-1]", "[..., 1:]", "[..., 3:-5]", "[..., :8]", "[:, ::2]"]
    for _ in range(150):
        firsts = [module.array(np.tile(BYTES, (2, 2))) for module in (gnp, np)]
        ours, theirs = firsts
        for _ in range(12):
            step = f"x{rng.choice(keys)}.view('{rng.choice(['u1', *DTYPES])}')"
            try:
                theirs = eval(step, {"x": theirs})
            except ValueError:
                continue
            ours, steps = eval(step, {"x": ours}), steps + 1
            if not theirs.size:
                break
        assert (ours.shape, ours.tobytes()) == (theirs.shape, theirs.tobytes())
        ours[..., ::2], theirs[..., ::2] = 1, 1
        assert firsts[0].tobytes() == firsts[1].tobytes()
    assert steps > 600


def test_a_jitted_function_returns_a_view_of_views(packed_backend):
    x = gnp.arange(4, dtype="f4")
    view = gl.jit(lambda x: x.view("u1").view("u2")[2:].view("i4").view("f4"))(x)
    view += 1
    assert (x.tolist(), view.tolist()) == ([0, 2, 3, 4], [2, 3, 4])


def test_bytes_pass_through_a_view_as_bool(on_numpy_kernels):
    assert gnp.array([0, 2, 255], "u1").view(bool).view("u1").tolist() == [0, 2, 255]


def test_views_from_a_jitted_function_form_no_chain(on_numpy_kernels):
    same = gl.jit(lambda x: x.view("i4").view("f4"))
    x = first = gnp.arange(4, dtype="f4")
    for _ in range(1500):
        x = same(x)
    x[1] = 7
    assert x.tolist() == first.tolist() == [0, 7, 2, 3]
