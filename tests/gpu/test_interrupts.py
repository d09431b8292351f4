"""Nothing raises inside the Python helpers that moderngl calls from C."""

import signal
import sys

import pytest

from glbackend.gpu.interrupts import uninterrupted
from tests.support.processes import run_python

SIGNAL_IN_A_HELPER = """
import signal, sys, glbackend as gl
from glbackend.gpu import egl

number = getattr(signal, sys.argv[1])
signal.signal(number, signal.default_int_handler)
load = egl.EglContext.load_opengl_function
egl.EglContext.load_opengl_function = lambda *given: (signal.raise_signal(number), load(*given))[1]
try:
    gl.Backend("gl")
except KeyboardInterrupt:
    print("interrupted")
egl.EglContext.load_opengl_function = load
y = gl.Backend("gl").asarray([1.0]) + 1
print(y.tolist(), signal.getsignal(number) is signal.default_int_handler)
"""

AT_THE_RECURSION_LIMIT = """
import sys, glbackend as gl
from glbackend.gpu.interrupts import uninterrupted
from tests.support.renderer import FRAGMENT, VERTEX, open_context

ctx, outcomes = open_context(), set()
source = (VERTEX.encode(), FRAGMENT.encode())
for limit in range(4, 60):
    sys.setrecursionlimit(limit)
    try:
        uninterrupted(ctx.program, *source)
        outcomes.add("built")
    except RecursionError:
        outcomes.add("refused")
print(sorted(outcomes))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it needs EGL")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_while_a_context_is_built_raises_afterwards(new_backend, name):
    done = run_python("-c", SIGNAL_IN_A_HELPER, name)
    assert (done.returncode, done.stdout) == (0, "interrupted\n[2.0] True\n")


def test_a_full_stack_raises_before_the_program_is_built(new_backend):
    done = run_python("-c", AT_THE_RECURSION_LIMIT)
    assert (done.returncode, done.stdout) == (0, "['built', 'refused']\n")


def test_every_held_signal_is_delivered_even_if_the_work_and_a_handler_raise():
    events = []

    def work():
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGTERM)
        events.append("worked")
        raise ValueError

    before = signal.signal(signal.SIGTERM, lambda *_: events.append("handled"))
    on_interrupt = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job may ignore it
    try:
        with pytest.raises(KeyboardInterrupt):
            uninterrupted(work)
    finally:
        signal.signal(signal.SIGINT, on_interrupt)
        signal.signal(signal.SIGTERM, before)
    assert events == ["worked", "handled"]


def test_an_include_in_a_users_comment_is_only_a_comment(gl_backend, register):
    double = register("double", 'y = 2.0 * x0;  // once had #include "twice.glsl"')
    assert double(gl_backend.asarray([1.0])).tolist() == [2]
