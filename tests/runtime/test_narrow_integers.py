"""A replay reads and gives 64-bit integers that are stored as int32, as they are stored."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import glbackend as gl
from glbackend.core.dtypes import INT64
from glbackend.graph import build, checks
from glbackend.graph.nodes import Check, Node, placeholder, stored_form
from glbackend.graph.tracing import Graph
from glbackend.ops.arithmetic import MULTIPLY
from glbackend.runtime.replay import Replay

SMALL = np.array([-(2**31), -1, 0, 7, 2**31 - 1], "i4")


def work(backend):
    stats = backend.stats()
    return stats.launches + stats.cpu_kernels


@pytest.fixture
def forms(any_backend):
    """The same values, stored narrow and stored wide."""
    engine = any_backend._engine
    return {
        "narrow": build.widened(engine.store(SMALL), INT64),
        "wide": engine.store(SMALL * np.int64(1)),
    }


def test_one_graph_takes_either_form_in_one_launch(any_backend, forms):
    engine = any_backend._engine
    x, y = (placeholder(Node(SMALL.shape, INT64)) for _ in range(2))
    replay = Replay(engine, Graph([x], [y], [build.elementwise(MULTIPLY, [x, y]), x], [], [[], []]))
    for argument, captured in [(a, b) for a in forms for b in forms] * 2:
        before = work(any_backend)
        product, same = replay.run([forms[argument]], [forms[captured]], ())
        assert work(any_backend) == before + 1
        assert_array_equal(engine.read(product), SMALL.astype("i8") ** 2, strict=True)
        assert_array_equal(engine.read(same), SMALL.astype("i8"), strict=True)
        assert stored_form(same).dtype == stored_form(forms[argument]).dtype
    assert forms["narrow"].buffer is None


def test_a_narrow_result_stays_narrow_and_keeps_its_checks(any_backend, forms):
    engine, x = any_backend._engine, placeholder(Node(SMALL.shape, INT64))
    result = build.widened(build.cast(x, gl.int32), INT64)
    replay = Replay(engine, Graph([x], [], [result], [], [[]]))
    (found,) = replay.run([forms["wide"]], [], ())
    assert (found.dtype, stored_form(found).dtype) == (INT64, gl.int32)
    assert engine.read(found).tolist() == SMALL.tolist()
    failed = Check(checks.Requirement("it failed"), engine.store(np.ones(1, "u1")))
    forms["wide"].checks = frozenset([failed])
    with pytest.raises(ValueError, match="it failed"):
        engine.read(*replay.run([forms["wide"]], [], ()))
