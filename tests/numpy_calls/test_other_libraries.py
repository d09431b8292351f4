"""glbackend.numpy's arrays beside other libraries: NumPy's result, or an exception."""

import io
import pickle

import numpy
import pandas as pd
import pytest
from scipy import ndimage, stats

import glbackend as gl
import glbackend.numpy as np


@pytest.mark.parametrize("make", [gl.asarray, np.array])
def test_a_snapshot_is_read_only_and_a_copy_is_not(make, any_backend):
    x = make([1.0, 2.0])
    snapshot = numpy.asarray(x)
    for write in (lambda: snapshot.fill(0), lambda: ndimage.uniform_filter(snapshot, output=x)):
        with pytest.raises((ValueError, TypeError)):
            write()
    for copy in (numpy.array(x), x.numpy(), x.to_numpy(), numpy.asarray(x, int)):
        copy[0] = 9
    x[1] = 5
    assert (snapshot.tolist(), x.tolist()) == ([1, 2], [1, 5])


def test_numpys_as_strided_can_follow_an_arrays_strides(any_backend):
    def windows(x):
        (step,) = x.strides
        return numpy.lib.stride_tricks.as_strided(x[2:], (3, 3), (-step, step)).tolist()

    assert windows(np.arange(5.0)) == windows(numpy.arange(5.0))


@pytest.mark.parametrize("make", [gl.asarray, np.array])
@pytest.mark.parametrize("generator", [numpy.random.default_rng, numpy.random.RandomState])
@pytest.mark.filterwarnings("ignore:you are shuffling")
def test_numpys_generators_never_repeat_a_row(make, generator, any_backend):
    rows = numpy.arange(12).reshape(6, 2)
    matrix, vector = make(rows), make(rows[:, 0])
    with pytest.raises(TypeError, match="permutation"):
        generator(0).shuffle(matrix)
    assert matrix.tolist() == rows.tolist()
    generator(0).shuffle(vector)
    assert vector.tolist() != rows[:, 0].tolist() == sorted(vector.tolist())
    matrix[0] = matrix[1]
    assert matrix[0].tolist() == [2, 3]


def test_a_seed_makes_other_libraries_repeat():
    def draws():
        return stats.norm.rvs(), float(np.random.rand()), pd.Series(range(99)).sample(5).tolist()

    for seed in (0, 2**40, [1, 2]):
        np.random.seed(seed)
        first, state, second = draws(), np.random.get_state(), draws()
        np.random.seed(seed)
        assert draws() == first != second
        draws()
        np.random.set_state(state)
        assert draws() == second
    np.random.seed(0)
    assert stats.norm.rvs() == numpy.random.RandomState(0).standard_normal()


def test_a_generators_state_can_be_saved_and_set():
    rng, other = np.random.default_rng(1), np.random.default_rng(2)
    rng.random(3)
    other.bit_generator.state = rng.bit_generator.state
    assert other.random(3).tolist() == rng.random(3).tolist()
    with pytest.raises(ValueError, match="NumPy's own"):
        rng.bit_generator.state = numpy.random.default_rng().bit_generator.state


def test_files_hold_numpys_arrays_and_load_as_ours(any_backend):
    np.save(file := io.BytesIO(), {"a": np.arange(3), "more": [{"b": np.ones(1)}]})
    assert b"glbackend" not in file.getvalue()
    assert numpy.load(io.BytesIO(file.getvalue()), allow_pickle=True).item()["a"].sum() == 3
    np.savez(file := io.BytesIO(), a=np.arange(3), names=["x"])
    with np.load(io.BytesIO(file.getvalue())) as archive:
        assert [type(x) for x in dict(archive).values()] == [np.ndarray, numpy.ndarray]
        assert archive["a"].tolist() == [0, 1, 2]


def test_complex_values_go_into_a_real_array_with_numpys_warning(any_backend):
    a = np.zeros(2)
    with pytest.warns(numpy.exceptions.ComplexWarning):
        a[:] = np.array([1 + 2j, 3j])
    assert a.tolist() == [1, 0]


def test_messages_say_which_kind_of_array_this_is():
    a = np.arange(2)
    assert repr(a) == "glbackend.numpy.array([0, 1])"
    with pytest.raises(TypeError, match=r"got glbackend\.numpy\.ndarray"):
        pd.unique(a)
    assert type(pickle.loads(pickle.dumps(a))) is pickle.loads(pickle.dumps(np.ndarray))


def test_the_namespace_describes_itself():
    xp = np.zeros(1).__array_namespace__()
    assert type(xp.mean(xp.ones(2))) is type(xp.sqrt(2.0)) is np.ndarray
    info = xp.__array_namespace_info__()
    assert info.default_dtypes()["real floating"] == np.zeros(1).dtype == "float64"
    assert info.default_device() is np.zeros(1).device
