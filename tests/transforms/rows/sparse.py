"""Sparse matrices, whose rows here are empty, unsorted, and have a column twice."""

from glbackend.sparse import csr_array
from tests.transforms.checker import complexes, row


def matrix(data):
    return csr_array((data, [2, 0, 1, 1, 2], [0, 2, 2, 5, 5]), shape=(4, 3))


def methods(data):
    a = csr_array((data, ([1, 0, 1, 1], [0, 1, 1, 0])))
    return (a - 2 * a.T).toarray(), a.diagonal(), a.sum(0)


ROWS = {
    "times a vector": row(lambda data, x: matrix(data) @ x, (5,), (3,)),
    "on the right": row(lambda data, x: x @ matrix(data), (5,), (2, 4), on_shaders=False),
    "complex": row(lambda a, x: matrix(a) @ x, complexes(5), complexes(3), on_shaders=False),
    "methods": row(methods, (4,), on_shaders=False),
}
