"""Every rule, against finite differences and a plain loop."""

import pytest

from tests.transforms.checker import check, check_vmap
from tests.transforms.rows import ROWS


@pytest.fixture
def on_numpy(shared_backends):
    with shared_backends("cpu"):
        yield


@pytest.mark.parametrize("name", ROWS)
def test_gradients_on_numpy(on_numpy, name):
    check(ROWS[name], single=False)


@pytest.mark.parametrize("name", ROWS)
def test_vmap_on_numpy(on_numpy, name):
    check_vmap(ROWS[name], single=False)


@pytest.mark.slow
@pytest.mark.parametrize("name", ROWS)
def test_gradients_on_shaders(packed_backend, name):
    check(ROWS[name], single=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", ROWS)
def test_vmap_on_shaders(packed_backend, name):
    check_vmap(ROWS[name], single=True)
