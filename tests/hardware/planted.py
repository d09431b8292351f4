"""A pytest plugin that plants the faults which PLANTED names, for the rehearsals."""

import os
import re
import resource
import signal
import time

import pytest

from glbackend.gpu import programs

# A pattern in a shader's text, and what a faulty compiler makes of it.
_MISCOMPILED = {
    "sine": (r"T op_sin\(T x\) \{", r"\g<0> x *= 1.0 + 0.5 * step(1.0, x) * step(x, T(1.0));"),
    "sums": (r"return a \+ b;", "return min(a + b, 3e38);"),
}
_PLANTED = os.environ["PLANTED"].split()
_write = programs.shader


def _miscompiled(*given):
    text = _write(*given)
    for name in _MISCOMPILED.keys() & _PLANTED:
        text = re.sub(*_MISCOMPILED[name], text)
    return text


programs.shader = _miscompiled


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if "crash" in _PLANTED and "cos-float32" in item.name:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.kill(os.getpid(), signal.SIGSEGV)
    if "hang" in _PLANTED and "tan-float32" in item.name:
        with item.config.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
            os.write(2, f"hanging: {os.getpid()} {os.getppid()}\n".encode())  # into the log
        time.sleep(600)
