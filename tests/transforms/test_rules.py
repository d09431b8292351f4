"""Every rule, against finite differences and a plain loop."""

import pytest

from glbackend.kernels.kernel import Operation
from glbackend.transforms import backward
from glbackend.transforms.rules import batched, pullback
from tests.transforms.checker import check, check_vmap
from tests.transforms.rows import ROWS

ON_SHADERS = [name for name, case in ROWS.items() if case.on_shaders]


@pytest.fixture
def on_numpy(shared_backends):
    with shared_backends("cpu"):
        yield


@pytest.mark.parametrize("name", ROWS)
def test_gradients_on_numpy(on_numpy, name):
    check(ROWS[name], single=False)


@pytest.mark.slow
@pytest.mark.parametrize("name", ROWS)
def test_vmap_on_numpy(on_numpy, name):
    check_vmap(ROWS[name], single=False)


@pytest.mark.slow
@pytest.mark.parametrize("name", ON_SHADERS)
def test_gradients_on_shaders(packed_backend, name):
    check(ROWS[name], single=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", [x for x in ON_SHADERS if not x.startswith("elementwise")])
def test_vmap_on_shaders(packed_backend, name):
    check_vmap(ROWS[name], single=True)


# Bases, and what only plans and a decoder's own cache have.
NEVER_RECORDED = {
    *("Append", "Elementwise", "Fold", "Filter", "Put"),
    *("Statistics", "Variance", "_Passes"),
}
# They give integers, take only integers or a draw's parameters, or run code that is not ours.
NO_GRADIENT = {
    *("BinCount", "Compact", "IsIn", "Locate", "PoolWinners", "SearchSorted"),
    *("Label", "Nearest"),
    *("Ramp", "Sample", "Host", "UserKernel"),
}


def operations(base=Operation):
    for kind in base.__subclasses__():
        if kind.__module__.startswith("glbackend.") and kind.__name__ not in NEVER_RECORDED:
            yield kind
        yield from operations(kind)


def test_every_operation_has_its_rules():
    def lacking(table):
        return {x.__name__ for x in operations() if table.dispatch(x) is table.dispatch(Operation)}

    assert lacking(batched) == set()
    assert lacking(pullback) == NO_GRADIENT


@pytest.mark.slow
def test_every_pullback_has_a_row(on_numpy, monkeypatch):
    used = set()

    def noting(operation, *arguments):
        used.add(pullback.dispatch(type(operation)))
        return pullback(operation, *arguments)

    monkeypatch.setattr(backward, "pullback", noting)
    for case in ROWS.values():
        check(case, single=False)
    assert {x.__name__ for x in operations() if pullback.dispatch(x) not in used} == NO_GRADIENT
