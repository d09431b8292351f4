"""Arrays as people really have them give the same tensor as a clean one."""

import array
import ctypes

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import glbackend as gl
from tests.support.arrays import assert_same

CLEAN = np.arange(-10, 25, dtype="f4").reshape(5, 7)


def unaligned():
    return np.frombuffer(b"." + CLEAN.tobytes(), "f4", offset=1).reshape(5, 7)


def field():
    records = np.zeros((5, 7), [("flag", "u1"), ("value", "f4")])
    records["value"] = CLEAN
    return records["value"]


FORMS = {
    "Fortran order": lambda: np.asfortranarray(CLEAN),
    "negative strides": lambda: CLEAN[::-1, ::-1].copy()[::-1, ::-1],
    "every other": lambda: np.repeat(CLEAN, 2, axis=1)[:, ::2],
    "big-endian": lambda: CLEAN.astype(">f4"),
    "unaligned and read-only": unaligned,
    "a record's field": field,
    "a matrix": lambda: CLEAN.view(np.matrix),
    "nested lists": CLEAN.tolist,
    "tuples of rows": lambda: tuple(CLEAN),
    "lists of NumPy scalars": lambda: [list(row) for row in CLEAN],
    "a memoryview": lambda: memoryview(CLEAN),
    "a ctypes array": lambda: (ctypes.c_float * 7 * 5).from_buffer_copy(CLEAN),
    "a Pillow image": lambda: Image.fromarray(CLEAN),
    "a data frame": lambda: pd.DataFrame(CLEAN),
}


def assert_becomes(obj, expected):
    x = gl.asarray(obj)
    assert (x.shape, x.dtype) == (expected.shape, expected.dtype)
    assert x.numpy().tobytes() == expected.tobytes()
    if expected.dtype.kind != "b":
        assert (x + x).tolist() == (expected + expected).tolist()


@pytest.mark.parametrize("form", FORMS)
def test_any_layout_or_container(any_backend, form):
    assert_becomes(FORMS[form](), CLEAN)


def test_broadcast_mapped_0d_and_scalars(any_backend, tmp_path):
    assert_becomes(np.broadcast_to(CLEAN[0], (3, 7)), np.tile(CLEAN[0], (3, 1)))
    np.save(tmp_path / "saved.npy", CLEAN)
    assert_becomes(np.load(tmp_path / "saved.npy", mmap_mode="r"), CLEAN)
    for one in (np.array(2.5, "f4"), np.array(2.5, ">f4"), np.float32(2.5), 2.5):
        assert_becomes(one, np.array(2.5, "f4"))
    assert_becomes(np.True_, np.array(True))
    assert_becomes(range(3), np.array([0, 1, 2]))


def test_buffers(any_backend):
    assert_becomes(array.array("h", [1, -2]), np.array([1, -2], "i2"))
    for raw in (b"\1\2\0", bytearray(b"\1\2\0"), memoryview(b"\1.\2.\0")[::2]):
        assert_becomes(raw, np.array([1, 2, 0], "u1"))


def test_pillow_modes(any_backend):
    assert_becomes(Image.new("RGB", (2, 1), (1, 2, 3)), np.array([[[1, 2, 3]] * 2], "u1"))
    assert_becomes(Image.frombytes("I;16B", (1, 1), b"\1\2"), np.array([[258]], "u2"))
    assert_becomes(Image.frombytes("1", (2, 1), b"\x80"), np.array([[True, False]]))


def test_pandas_columns(any_backend):
    frame = pd.DataFrame(CLEAN, index=range(5, 0, -1))
    assert_becomes(frame[2], CLEAN[:, 2])
    assert_becomes(pd.Series([1, 2], dtype="Int32"), np.array([1, 2], "i4"))
    assert_becomes(pd.Series([True, False], dtype="boolean"), np.array([True, False]))
    assert np.isnan(gl.asarray(pd.Series([np.nan], dtype="f4")).item())


def test_pytorch_tensors(any_backend):
    torch = pytest.importorskip("torch")
    source = torch.tensor(CLEAN.T.copy(), requires_grad=True)
    assert_becomes(source.T, CLEAN)
    assert_becomes(source.detach().T.half(), CLEAN.astype("f2"))
    assert_becomes(torch.tensor(3, dtype=torch.int16).expand(2), np.array([3, 3], "i2"))


MASKED = np.ma.masked_array([1.0, 2.0], [False, True])


@pytest.mark.parametrize("dtype", [None, gl.float32])
@pytest.mark.parametrize(
    ("obj", "error", "cause"),
    [
        (MASKED, TypeError, "masked"),
        ([MASKED, MASKED], TypeError, "masked"),
        ([1.0, np.ma.masked], TypeError, "masked"),
        (pd.Series([1, None], dtype="Int32"), TypeError, "missing"),
        ("12", TypeError, "strings"),
        ([1, "2"], TypeError, "strings"),
        (pd.Series(["1"]), TypeError, "holding str"),
        ([1.0, None], TypeError, "object, holding NoneType"),
        (np.array([1, 2], object), TypeError, "object, holding int"),
        ({1, 2}, TypeError, "set"),
        (np.array(["2020"], "M8[D]"), TypeError, "datetime"),
        ([[1, 2], [3]], ValueError, "ragged"),
        ([CLEAN[0], CLEAN[0, 1:]], ValueError, "ragged"),
    ],
)
def test_what_is_not_numbers_is_refused_by_name(obj, error, cause, dtype):
    with pytest.raises(error, match=cause):
        gl.Backend("cpu").asarray(obj, dtype)


@pytest.mark.parametrize("mode", ["gl", "auto", "cpu"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.filterwarnings("ignore::glbackend.FallbackWarning")
def test_a_tensor_shares_no_memory_with_its_source_or_its_results(new_backend, mode, dtype):
    backend = new_backend(mode=mode, strict=False)
    for source in (CLEAN.astype(dtype), np.array(3, dtype)):
        original = source.copy()
        x = backend.asarray(source)
        pending = x + source
        source[...] = 0
        for result in (x.numpy(), np.array(x), pending.numpy()):
            result[...] = 0
        assert (x.tolist(), pending.tolist()) == (original.tolist(), (2 * original).tolist())


@pytest.mark.parametrize("library", ["ml_dtypes", "torch"])
def test_bfloat16_loads_when_a_dtype_is_named(any_backend, library):
    module, values = pytest.importorskip(library), [1.5, -(2.0**100), 2.0**-100]
    make = module.tensor if library == "torch" else np.array
    array = make(values, dtype=module.bfloat16)
    for dtype in (gl.float32, float):
        assert_same(gl.asarray(array, dtype=dtype), np.float32(values))
    for call in (gl.asarray, gl.exp):
        with pytest.raises(TypeError, match=r"bfloat16; pass dtype=gl\.float32"):
            call(array)
