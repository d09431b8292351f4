"""Backends for the tests. With no GL driver the shader tests skip; under CI they fail."""

import os
import warnings
from collections import Counter
from pathlib import Path

import pytest

import glbackend as gl
from glbackend.glsl import library
from glbackend.gpu import device
from glbackend.ops import OPS
from glbackend.runtime import at_once, host_rates, placement
from glbackend.runtime.costs import Speeds
from tests.support import chromium, drivers
from tests.support.renderer import close_context, open_context

pytest_plugins = ["tests.support.product_backends"]

os.environ["SCIPY_ARRAY_API"] = "1"  # SciPy reads it once, when it is imported

LAUNCH = os.environ.get("GLBACKEND_TEST_LAUNCH", "auto")
if os.environ.get("GLBACKEND_TEST_PROFILE") == "gpu":
    drivers.rehearse_gpu()
if trial := os.environ.get("GLBACKEND_TEST_TRIAL"):
    drivers.settle_launch_trial(trial == "compute")


def open_gl(**options):
    """A backend on which only shaders can answer, unless `options` say otherwise."""
    try:
        return gl.Backend(**{"mode": "gl", "strict": True, "launch": LAUNCH, **options})
    except gl.ContextError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"THE SHADER TESTS DID NOT RUN: {error}")


@pytest.fixture(scope="session")
def shared_backends():
    """One backend of each kind for the whole run, so that its programs are compiled once."""
    backends = {}

    def get(kind):
        if kind not in backends:
            on_cpu = kind == "cpu"
            backends[kind] = gl.Backend("cpu") if on_cpu else open_gl(packed="scalar" not in kind)
        return backends[kind]

    yield get
    for backend in backends.values():
        backend.close()


@pytest.fixture(params=["packed", "scalar"])
def gl_backend(request, shared_backends):
    """A strict shader backend, which is also the default one during the test."""
    with shared_backends(request.param) as backend:
        yield backend


@pytest.fixture
def packed_backend(shared_backends):
    """The packed one alone."""
    with shared_backends("packed") as backend:
        yield backend


@pytest.fixture(params=["packed", "scalar", "cpu"])
def any_backend(request, shared_backends):
    """The shader backends, then the NumPy one."""
    with shared_backends(request.param) as backend:
        yield backend


@pytest.fixture
def sloppy_backend(shared_backends, monkeypatch):
    """A shader backend whose division and roots are those of sloppy.glsl. Use no other with it."""
    text = (Path(__file__).parent / "support" / "sloppy.glsl").read_text(encoding="utf-8")
    read = library.read
    monkeypatch.setattr(
        library, "read", lambda path: text if path == "lib/rough.glsl" else read(path)
    )
    return shared_backends("sloppy")


@pytest.fixture(autouse=True)
def llvmpipe_marker(request):
    """Skips a test that is marked `llvmpipe` on every other driver."""
    if request.node.get_closest_marker("llvmpipe"):
        backend = request.getfixturevalue("shared_backends")("packed")
        if not drivers.is_llvmpipe(backend):
            pytest.skip("it is about llvmpipe itself")


@pytest.fixture(scope="session")
def long_loop(shared_backends):
    """Checks that `read()` gives `expected`, or raises if this driver really cuts loops short."""
    shared_backends("packed")  # skips if there is no driver
    is_cut = drivers.cuts_long_loops()

    def check(name, read, expected):
        if is_cut:
            with pytest.raises(gl.ShaderError, match=f"cut short a loop in {name}"):
                read()
        else:
            assert read() == expected

    return check


@pytest.fixture
def needs_doubles(shared_backends):
    if shared_backends("packed")._engine.host_dtypes:
        if os.environ.get("CI"):
            pytest.fail("the driver's doubles failed the self-check")
        pytest.skip("THE FLOAT64 SHADER TESTS DID NOT RUN: the driver has no sound doubles")


@pytest.fixture
def sloppy_doubles(sloppy_backend, shared_backends, monkeypatch):
    """The same in one lane, which compiles faster, with doubles hidden as they are on a GPU."""
    monkeypatch.setattr(device, "LLVMPIPE", device.LLVMPIPE._replace(slow_double_words=False))
    return shared_backends("sloppy scalar")


@pytest.fixture
def new_backend(shared_backends):
    """Opens fresh backends (strict, mode "gl" by default), and closes them after the test."""
    shared_backends("packed")  # skips if there is no driver
    opened = []

    def make(**options):
        opened.append(open_gl(**options))
        return opened[-1]

    yield make
    for backend in opened:
        backend.close()


@pytest.fixture
def no_doubles(monkeypatch):
    """Backends that the test opens find that the driver has no doubles."""
    monkeypatch.setattr("glbackend.gpu.device.doubles_pass", lambda device: False)


@pytest.fixture
def register():
    """`gl.register_elementwise`, with its names forgotten after the test."""
    before = set(OPS)
    yield gl.register_elementwise
    for name in set(OPS) - before:
        del OPS[name]


@pytest.fixture
def ctx(shared_backends):
    """A caller's own moderngl context, which is current."""
    shared_backends("packed")  # skips if there is no driver
    context = open_context()
    yield context
    close_context(context)


@pytest.fixture(scope="session")
def page():
    """A page in headless Chromium."""
    if chromium.CHROMIUM is None:
        if os.environ.get("CI"):
            pytest.fail(chromium.NOT_FOUND)
        pytest.skip(f"THE BROWSER TESTS DID NOT RUN: {chromium.NOT_FOUND}")
    with chromium.open_page() as opened:
        yield opened


@pytest.fixture
def everything_waits(monkeypatch):
    """Small work on the host stays pending too, so that a NumPy backend's graph can be planned."""
    monkeypatch.setattr(at_once, "MAX_ELEMENTS", 0)


@pytest.fixture(autouse=True, scope="session")
def assumed_speeds():
    """Mode "auto" keeps to its profile's rates, so that no test depends on a timing."""

    def assumed(device):
        return Speeds(device.target.profile.rates, host_rates.ASSUMED)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(placement, "measured_speeds", assumed)
        yield


@pytest.fixture(autouse=True, scope="session")
def opened_default_backend():
    """With no driver it warns once, which would fail whichever test happened to come first."""
    with warnings.catch_warnings(action="ignore", category=gl.FallbackWarning):
        gl.default_backend()


@pytest.fixture
def auto_prefers_shaders(monkeypatch, everything_waits):
    def place(placer, plan):
        return placement.Placement(placer._device is not None)

    monkeypatch.setattr(placement.Placer, "only_place", place)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Count every test in a browser as slow."""
    for item in filter(chromium.runs_in_browser, items):
        item.add_marker(pytest.mark.slow)


def pytest_terminal_summary(terminalreporter):
    """One line for each reason to skip: `-rs` prints one for each test, and buries them."""
    skipped = terminalreporter.stats.get("skipped", [])
    reasons = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped)
    if reasons:
        terminalreporter.section("skipped", red=True, bold=True)
    for reason, count in reasons.most_common():
        terminalreporter.line(f"{count:5}  {reason}", red=True)
