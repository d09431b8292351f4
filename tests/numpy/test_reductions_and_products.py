"""What the table's rows cannot show: refusals, `jit`, and the order of products."""

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp
from glbackend.graph.nodes import reachable
from tests.numpy.table import assert_same, evaluate

pytestmark = pytest.mark.usefixtures("everything_waits")  # or NumPy itself would answer


@pytest.fixture(autouse=True)
def on_numpy(shared_backends):
    with shared_backends("cpu"):
        yield


REFUSED = """
np.max(m, where=b); np.sum(m, where=m); np.sum(v, where=b); np.sum(m, 2); np.max(m[:0])
np.sum(m, initial=[1, 2]); np.max(u, initial=-1); np.nanargmax(gaps, 1); np.average(m, weights=v)
np.average(m, 0, v); np.average(v, weights=[1, -1, 0, 0]); np.cov(cube); np.cov(m, ddof=0.5)
np.cov(m, fweights=v); np.cov(m, aweights=v); np.cov(m, aweights=[1])
np.var(m, ddof=1, correction=1)
np.cross(m, m); np.trace(v); np.vdot(m, v); np.inner(m, square); np.matvec(v, v)
np.einsum("ij", v); np.einsum("i", m); np.einsum("ii", m); np.einsum("i,i", v); np.einsum("i->j", v)
np.einsum("i->ii", v); np.einsum("ij,ij", m, square); np.einsum("...i->i", m); np.einsum("i1", m)
np.einsum("i,i", v, v, dtype=int); np.einsum(v, [52]); np.einsum("i..", m)
np.linalg.norm(cube, 2)
np.linalg.norm(v, "fro"); np.linalg.norm(m, 3); np.linalg.multi_dot([m]); np.linalg.inv(m)
np.linalg.multi_dot([m, cube, m]); np.linalg.matrix_power(m, 2); np.linalg.outer(m, v)
np.add.reduceat(v, [4]); np.bitwise_or.reduce(v); np.maximum.accumulate(m, 2)
"""


@pytest.mark.parametrize("row", REFUSED.strip().replace("\n", "; ").split("; "))
def test_what_numpy_refuses_is_refused_alike(row):
    with pytest.raises(Exception) as theirs:
        evaluate(row, np)
    with pytest.raises(TypeError if issubclass(theirs.type, TypeError) else theirs.type):
        evaluate(row, gnp)


def test_random_einsums():
    rng = np.random.default_rng(0)
    for _ in range(300):
        sizes = dict(
            zip("abcde", rng.choice([0, 1, 2, 3, 4], 5, p=[0.04, *[0.24] * 4]), strict=True)
        )
        inputs = ["".join(rng.choice([*sizes], rng.integers(4))) for _ in range(rng.integers(1, 6))]
        present = rng.permutation(sorted(set("".join(inputs))))
        subscripts = ",".join(inputs) + "->" + "".join(present[: rng.integers(len(present) + 1)])
        arrays = [rng.integers(-3, 4, [sizes[label] for label in labels]) for labels in inputs]
        assert_same(gnp.einsum(subscripts, *arrays), np.einsum(subscripts, *arrays))


def test_chains_of_products_take_the_cheap_order():
    tall, vector = gnp.ones((500, 2)), gnp.ones(500)
    for result in (
        gnp.einsum("ij,kj,k", tall, tall, vector),
        gnp.linalg.multi_dot([tall, tall.T, vector]),
    ):
        assert max(node.size for node in reachable([result._node])) == tall.size
        assert result.tolist() == [1000] * 500


def test_refusals_that_need_values_travel_with_a_jitted_result(shared_backends):
    position = gl.jit(gnp.nanargmax)
    stretches = gl.jit(lambda x, starts: gnp.add.reduceat(x, starts))
    with shared_backends("packed"):
        x = gnp.asarray([np.nan, 1, 2], gnp.float32)
        assert position(x) == 2
        with pytest.raises(ValueError, match="All-NaN"):
            position(x * np.nan).item()
        assert stretches(x, gnp.asarray([1, 2, 1])).tolist() == [1, 2, 3]
        with pytest.raises(IndexError):
            stretches(x, gnp.asarray([1, 2, 3])).tolist()


def test_a_full_reduction_is_a_scalar():
    x = gnp.asarray([0.0, 1, 2, 3])
    for total in (
        *(gnp.einsum("i,i", x, x), gnp.inner(x, x), gnp.nanstd(x), gnp.linalg.norm(x, 1)),
        *(gnp.average(x, weights=x), gnp.hypot.reduce(x), gnp.max(x[:0], initial=1)),
    ):
        before = total
        total += 1
        assert total == before + 1


def test_integer_totals_wrap_at_64_bits_as_numpys_do():
    assert gnp.sum([2**62] * 3) == np.sum([2**62] * 3)


def test_cross_takes_vectors_of_two_as_numpy_did_before_2_5():
    with pytest.warns(DeprecationWarning, match="2 elements"):
        assert gnp.cross([1, 2], [3, 5]) == -1
        assert gnp.cross([1, 2], [3, 5, 7]).tolist() == [14, -7, -1]
