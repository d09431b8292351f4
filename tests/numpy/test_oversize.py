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


@pytest.mark.parametrize(
    "call",
    [
        "np.pad(v, N, 'wrap')",
        "np.repeat(v, [N, 1, 1, 1])",
        "np.histogram(v, N)",
        "np.random.default_rng(0).zipf(2, N)",
        "gl.linalg.svd(gl.ones((1, 40_000)))",
        "gl.linalg.qr(gl.ones((40_000, 1)), mode='complete')",
        "gl.nn.interpolate(v[None, None], N, mode='linear')",
    ],
)
def test_what_shaders_cannot_hold_is_never_made_on_the_host(call, packed_backend):
    with pytest.raises(gl.OutOfMemoryError, match="a tensor has at most 1,073,741,824"):
        eval(call, {"gl": gl, "np": gnp, "v": gnp.ones(4, "f4"), "N": 2**30 + 1})


def test_derivatives_end_when_nothing_is_left():
    assert gnp.polyder([1, 2, 3], 10**11).shape == (0,)
