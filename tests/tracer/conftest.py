import pytest

import glbackend as gl


@pytest.fixture
def host():
    """The default backend, on NumPy's kernels: following Python's state needs no shader."""
    with gl.Backend("cpu") as backend:
        yield backend
