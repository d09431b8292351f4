"""GLSL leaves the rounding mode open. llvmpipe's threads inherit the one that they start under."""

import platform

import pytest

from tests.support.processes import run_python

PROGRAM = """
import ctypes, sys, numpy as np, glbackend as gl
from glbackend.gpu import device
from tests.support.renderer import open_context

set_rounding = ctypes.CDLL("libm.so.6").fesetround
set_rounding(int(sys.argv[1]))
open_context()
set_rounding(0)
try:
    gl.Backend("gl")
except gl.ContextError as error:
    print(error)

device.self_check = lambda device: None
halves = np.arange(0x7C01, dtype="u2").view("f2").astype("f4")
ties = np.concatenate([(halves[1:] + halves[:-1]) / 2, np.arange(99, dtype="f4") + 0.5])
ties = np.concatenate([ties, halves, np.float32([65520, 2**23 - 0.5, 2**23 + 1, 3e38])])
x = np.concatenate([np.nextafter(ties, 0), ties, np.nextafter(ties, np.inf)])
x = np.concatenate([x, -x])
with np.errstate(over="ignore"):
    wanted = [np.rint(x), np.copysign(np.floor(abs(x.astype("f8")) + 0.5), x), x.astype("f2")]
for packed in (True, False):
    backend = gl.Backend("gl", strict=True, packed=packed)
    given = backend.asarray(x)
    found = [gl.round(given), backend.run("round_half_away", given), gl.astype(given, gl.float16)]
    print([int((got.numpy() != want).sum()) for got, want in zip(found, wanted)])
"""


@pytest.mark.llvmpipe
@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
@pytest.mark.parametrize("mode", [0x800, 0xC00], ids=["upwards", "towards zero"])
def test_rounding_ops_are_exact_and_the_self_check_refuses_the_rest(mode):
    done = run_python("-c", PROGRAM, mode, LP_NUM_THREADS="2")
    refusal, *wrong = done.stdout.splitlines() or [done.stderr]
    assert "does not round sums to nearest; it does not round products" in refusal
    assert wrong == ["[0, 0, 0]"] * 2, done.stderr
