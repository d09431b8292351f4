"""A plan's programs are compiled together, in several threads where that helps."""

import signal
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import glbackend as gl
from glbackend.gpu import egl, linking, programs, window_systems
from tests.support.renderer import call

DATA = np.arange(-6, 6, dtype="i4")
FUNCTIONS = ["abs", "negative", "sign", "square", "bitwise_invert"]


def several(backend):
    """Make results whose shapes differ, so that each has a program of its own."""
    return [getattr(gl, name)(backend.asarray(DATA[at:])) for at, name in enumerate(FUNCTIONS)]


def assert_right(results):
    for at, (name, result) in enumerate(zip(FUNCTIONS, results, strict=True)):
        assert_array_equal(result.numpy(), getattr(np, name.removeprefix("bitwise_"))(DATA[at:]))


@pytest.fixture
def backend(new_backend):
    return new_backend()


@pytest.fixture
def starts(backend, monkeypatch):
    """Lists each program that is started, with its thread. Helpers come for any amount of work."""
    monkeypatch.setattr(linking, "_SECONDS_ALONE", 0)
    monkeypatch.setattr(linking, "_TEXT_A_THREAD", 1)
    monkeypatch.setattr(linking, "usable_cores", lambda: 3)
    context, found, start = backend._engine.device.context, [], linking.Link.start
    context.claim()
    threads = linking._threads(context, [linking.Link("text", False)] * 2)
    context.hand_back()
    if threads == 1:
        pytest.skip("only Mesa's contexts on EGL compile in our threads")
    helped = threading.Event()

    def noted(link, functions):
        if threading.current_thread() is threading.main_thread():
            helped.wait(2)
        helped.set()
        start(link, functions)
        found.append((link.program, threading.current_thread()))

    monkeypatch.setattr(linking.Link, "start", noted)
    return found


@pytest.mark.parametrize("jit", [False, True])
def test_every_program_of_a_plan_is_started_before_one_is_waited_for(backend, monkeypatch, jit):
    events = []
    for name in ("start", "finish"):

        def noted(*arguments, name=name, real=getattr(linking.Link, name)):  # noqa: B008
            events.append(name)
            real(*arguments)

        monkeypatch.setattr(linking.Link, name, noted)
    weights = backend.asarray(DATA)

    def function(x):  # under jit, the sum of the weights is hoisted
        return gl.max(gl.sum(weights[1:] * weights[1:]) * x) - x

    result = (gl.jit(function) if jit else function)(backend.asarray(DATA))
    assert result.tolist() == (110 * 5 - DATA).tolist()
    count = backend.stats().compiles
    assert count > 1
    assert events == ["start"] * count + ["finish"] * count


@pytest.mark.parametrize("seconds", [0, 100])
def test_programs_from_other_threads_give_right_values(backend, starts, monkeypatch, seconds):
    monkeypatch.setattr(linking, "_SECONDS_A_ROUND", seconds)
    results = several(backend)
    gl.realize(*results)
    assert len(starts) == len(FUNCTIONS) == backend.stats().compiles
    assert len({thread for _, thread in starts}) > 1
    assert window_systems.current() is None
    assert_right(results)


def test_with_no_second_context_the_caller_compiles_alone(backend, starts, monkeypatch):
    monkeypatch.setattr(egl.EglContext, "sibling", lambda _: None)
    results = several(backend)
    gl.realize(*results)
    assert {thread for _, thread in starts} == {threading.main_thread()}
    assert_right(results)


def test_a_program_that_fails_only_in_a_helper_is_compiled_again(backend, starts, monkeypatch):
    start = linking.Link.start

    def spoiled(link, functions):
        source = link.source
        if threading.current_thread() is not threading.main_thread():
            link.source = "nonsense"
        start(link, functions)
        link.source = source

    monkeypatch.setattr(linking.Link, "start", spoiled)
    results = several(backend)
    gl.realize(*results)
    assert len(starts) > len(FUNCTIONS)
    assert_right(results)


def test_an_error_among_many_programs_names_the_users_line(backend, starts, register):
    broken = register("broken", "y = x0;\ny += missing_name;")
    results = several(backend)
    with pytest.raises(gl.ShaderError, match=r"^'broken' .*line 2.*missing_name"):
        gl.realize(*results, broken(backend.asarray([1.0])))
    assert backend.stats().compiles == len(FUNCTIONS)
    assert_right(results)


def test_an_interrupt_waits_for_the_helpers_and_leaves_no_program(backend, starts, monkeypatch):
    start = linking.Link.start

    def interrupting(link, functions):
        if threading.current_thread() is not threading.main_thread():
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        start(link, functions)
        time.sleep(0.02)

    results, before = several(backend), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(linking.Link, "start", interrupting)
            with pytest.raises(KeyboardInterrupt):
                gl.realize(*results)
    finally:
        signal.signal(signal.SIGINT, before)
    context = backend._engine.device.context
    context.claim()
    left = [name for name, _ in starts if call(context.gl, "glIsProgram", name)]
    context.hand_back()
    assert starts
    assert not left
    assert_right(results)


@pytest.mark.parametrize("mixes", [False, True])
def test_both_ways_to_select_keep_every_bit(backend, monkeypatch, mixes):
    device, texts, write = backend._engine.device, [], programs.shader
    if mixes and not device.target.profile.integer_mix:
        pytest.skip("the driver cannot mix integers")
    profile = device.target.profile._replace(integer_mix=mixes)
    device.target = device.target._replace(profile=profile)
    monkeypatch.setattr(programs, "shader", lambda *x: texts.append(write(*x)) or texts[-1])
    values = np.array([np.nan, -0.0, np.inf, 1.5, -np.inf, 3.0], "f4")
    for array in (values, values.view("u4"), values > 1):
        x, mask = backend.asarray(array), np.arange(6) % 3 == 1
        found = gl.where(backend.asarray(mask), x, x[::-1]).numpy()
        assert_array_equal(found, np.where(mask, array, array[::-1]), strict=True)
    assert [" mix(" in text for text in texts] == [mixes] * 3
