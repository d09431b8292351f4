import pytest

import glbackend as gl
from glbackend.cpu import threads


@pytest.fixture
def on_numpy(monkeypatch):
    """Mode "cpu", with two threads for large kernels on any machine."""
    monkeypatch.setattr(threads, "usable_cores", lambda: 2)
    with gl.Backend("cpu") as backend:
        yield backend
