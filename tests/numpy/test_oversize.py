"""A result that cannot fit is refused before the steps towards it fill the memory."""

import pytest

import glbackend as gl
import glbackend.numpy as gnp
from tests.support.processes import linux_only, run_python

# The limit on address space makes every machine refuse alike, and stops a call that does not.
PROGRAM = """
import resource, sys
import glbackend as gl, glbackend.numpy as np

resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
with gl.Backend("cpu"):
    v, m = np.arange(4.0), np.ones((4, 4))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for call in sys.argv[1:]:
        try:
            eval(call)
        except MemoryError:
            assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < before + 50_000, call
        else:
            sys.exit(f"{call} was not refused")
"""
CALLS = [
    "np.pad(v, 10**11, 'wrap')",
    "np.pad(v, (0, 10**11), 'reflect')",
    "np.pad(v, 10**13, 'symmetric', reflect_type='odd')",
    "np.pad(m, ((10**7, 0), (0, 10**4)), 'wrap')",
    "np.array_split(v, 10**11)",
    "np.polyint(v, 10**11)",
    "gl.asarray(range(10**11))",
]


@linux_only
def test_the_host_refuses_at_once():
    result = run_python("-c", PROGRAM, *CALLS, timeout=60, OPENBLAS_NUM_THREADS="1")
    assert result.returncode == 0, result.stderr


def test_shaders_refuse_at_once(packed_backend):
    x, before = gnp.ones(4, "f4"), packed_backend.stats().launches
    with pytest.raises(gl.OutOfMemoryError, match="2,000,000,004 elements"):
        gnp.pad(x, 10**9, "wrap")
    assert packed_backend.stats().launches == before


def test_derivatives_end_when_nothing_is_left():
    assert gnp.polyder([1, 2, 3], 10**11).shape == (0,)
