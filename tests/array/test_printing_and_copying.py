"""repr, str, format, copy and pickle."""

import copy
import pickle
import pickletools

import numpy as np
import pytest

import glbackend as gl
from glbackend.core.dtypes import ALL
from tests.support.arrays import assert_same, counting, random_bits
from tests.support.processes import NO_DRIVER, linux_only, run_python

# int16 [[1, -2, 258]], as the first release wrote it. Never edit these bytes.
VERSION_1 = (
    b"\x80\x04\x95D\x00\x00\x00\x00\x00\x00\x00\x8c\x12glbackend.pickling\x94\x8c\x0bload_tensor"
    b"\x94\x93\x94(K\x01\x8c\x05int16\x94K\x01K\x03\x86\x94C\x06\x01\x00\xfe\xff\x02\x01\x94t\x94"
    b"R\x94."
)


def test_repr_str_and_format(any_backend):
    x = gl.asarray([[1.5, 2], [3, np.nan]])
    assert repr(x) == "Tensor([[1.5, 2. ],\n        [3. , nan]], dtype=float32)"
    assert str(x) == f"{x}" == "[[1.5 2. ]\n [3.  nan]]"
    assert repr(x[:0]) == "Tensor([], shape=(0, 2), dtype=float32)"
    assert (repr(x[1, 0]), str(x[1, 0])) == ("Tensor(3., dtype=float32)", "3.0")
    assert f"{x[0, 0]:7.3f} {gl.asarray(255):#x}" == "  1.500 0xff"
    with pytest.raises(TypeError, match="0-d"):
        f"{x:.2f}"


@pytest.mark.parametrize("dtype", ["int32", "float64"])
@pytest.mark.parametrize("shape", [(1001,), (6, 200), (7, 2, 100), (40, 30, 3)])
def test_a_large_tensor_is_summarised_as_numpy_would(any_backend, shape, dtype):
    array = counting(*shape).astype(dtype)
    x = gl.asarray(array)
    assert str(x) == str(array)
    assert str(x[::-1].T) == str(array[::-1].T)
    assert repr(x).endswith(f"], shape={shape}, dtype={dtype})")
    with np.printoptions(edgeitems=1, threshold=5):
        assert str(x) == str(array)


def test_repr_downloads_only_what_it_shows(new_backend):
    backend = new_backend()
    x = backend.asarray(counting(1000, 1000)) + 1
    moved = []
    device = backend._engine.device
    download = device.download_all
    device.download_all = lambda values: moved.extend(x[2] for x in values) or download(values)
    assert "1000000]]" in repr(x)
    assert repr(x[:512, :512].reshape((2,) * 18)).startswith("Tensor(shape=(2, 2,")
    assert moved == [36]


def test_repr_never_raises(new_backend):
    backend = new_backend()
    x = backend.asarray([1.0, 2.0])
    backend.close()
    shown = [repr(x), str(x)]
    gl.export_webgl(lambda y: shown.append(repr(y + 1)) or y, np.float32([1, 2]))
    assert shown == ["Tensor(shape=(2,), dtype=float32)"] * 3


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, gl.Tensor.copy])
def test_a_copy_keeps_its_backend_and_shares_no_writes(shared_backends, duplicate):
    x = shared_backends("packed").asarray([1, 2, 3])
    twin = duplicate(x[::-1])
    x[0], twin[0] = 7, 9
    assert twin.device is x.device
    assert (x.tolist(), twin.tolist()) == ([7, 2, 3], [9, 2, 1])


@pytest.mark.parametrize("dtype", sorted(ALL, key=str), ids=str)
def test_a_pickle_keeps_every_bit_and_opens_on_the_default_backend(shared_backends, dtype):
    array = random_bits(dtype, 3, 5)
    x = shared_backends("cpu").asarray(array)
    with shared_backends("packed") as default:
        for key in (np.s_[:], np.s_[::-1, 1::2], np.s_[1, 1], np.s_[:0]):
            loaded = pickle.loads(pickle.dumps(x[key]))
            assert loaded.device is default
            assert_same(loaded, array[key])


def test_version_1_opens_and_is_what_is_written(any_backend):
    expected = np.int16([[1, -2, 258]])
    assert_same(pickle.loads(VERSION_1), expected)
    written = pickle.dumps(gl.asarray(expected.astype(">i2")), protocol=4)
    assert pickletools.optimize(written) == pickletools.optimize(VERSION_1)


def test_a_newer_or_damaged_pickle_is_refused():
    with pytest.raises(pickle.UnpicklingError, match=r"format 2.*upgrade glbackend"):
        pickle.loads(VERSION_1.replace(b"(K\x01", b"(K\x02"))
    with pytest.raises(pickle.UnpicklingError, match="damaged"):
        pickle.loads(VERSION_1.replace(b"int16", b"int32"))


@linux_only
def test_a_pickle_from_a_shader_opens_with_no_driver(shared_backends):
    saved = pickle.dumps(shared_backends("packed").asarray([1.5, 2.0]) * 2)
    script = f"import pickle; x = pickle.loads({saved!r}); print(x + 1, x.device.renderer)"
    result = run_python("-c", script, **NO_DRIVER)
    assert result.stdout == "[4. 5.] None\n", result.stderr
