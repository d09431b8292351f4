import pytest


@pytest.fixture(params=["packed", "cpu"])
def packed_or_cpu(request, shared_backends):
    """For cases whose scalar shader is the packed one's path for edges, to save compiling it."""
    with shared_backends(request.param) as backend:
        yield backend
