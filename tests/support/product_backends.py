"""A backend for each way in which a product can run, and what the products' tests share."""

import math

import numpy as np
import pytest

import glbackend as gl
from glbackend.core.driver_profile import GPU, WEBGL
from glbackend.glsl.products import contraction, convolution, filter_gradient, packing, tiles
from glbackend.qualification.samples import is_slow
from glbackend.runtime.structures import Structures

# On a software renderer "auto" differs from both launches. A GPU gets other reads and more parts.
KINDS = ["auto", "fragment", "compute", "auto-scalar", "fragment-scalar", "compute-scalar"]
KINDS += ["auto-gpu", "fragment-webgl", "cpu"]
PROFILES = {"gpu": GPU, "webgl": WEBGL}


@pytest.fixture(scope="session")
def product_backends():
    backends = {}
    yield backends
    for backend in backends.values():
        backend.close()


@pytest.fixture(params=KINDS)
def product_backend(request, product_backends, shared_backends):
    """Strict, shared by the whole run, and the default during the test."""
    kind = request.param
    launch, _, option = kind.partition("-")
    if kind not in product_backends:
        if kind == "cpu":
            made = gl.Backend("cpu")
        else:
            skip_unless_driver_has(launch, shared_backends("packed"))
            made = gl.Backend("gl", strict=True, launch=launch, packed=option != "scalar")
        if option in PROFILES:
            use_profile(made, option)
        product_backends[kind] = made
    with product_backends[kind] as chosen:
        yield chosen


@pytest.fixture(params=["packed", "scalar"])
def gpu_workgroups(request, product_backends, shared_backends):
    """A shared backend that uses workgroups as it would on a GPU."""
    kind = "auto-gpu" if request.param == "packed" else "auto-gpu-scalar"
    if kind not in product_backends:
        skip_unless_driver_has("auto", shared_backends("packed"))
        product_backends[kind] = gl.Backend("gl", strict=True, packed=request.param == "packed")
        use_profile(product_backends[kind], "gpu")
    with product_backends[kind] as chosen:
        yield chosen


def use_profile(backend, name):
    """Have `backend` plan and write its shaders as it would for another kind of driver."""
    device = backend._engine.device
    own = device.target.profile
    profile = PROFILES[name]._replace(
        compute=device.target.workgroups,
        doubles=own.doubles,
        integer_mix=name == "gpu" and own.integer_mix,
        wide_multiply=name == "gpu" and own.wide_multiply,
    )
    device.target = device.target._replace(profile=profile)


def prefer_large_tiles(monkeypatch):
    """Have small products run as large ones do: in the largest tiles, packed where that pays."""
    for module in (contraction, convolution, filter_gradient):
        monkeypatch.setattr(module, "direct_cost", lambda *_: math.inf)
    for module in (packing, tiles):
        monkeypatch.setattr(module, "LAUNCH_COST", 0)
    find = Structures.find  # a shared backend's plans must be neither used nor added to
    monkeypatch.setattr(Structures, "find", lambda cache, *x: find(Structures(cache._worker), *x))
    tilings = contraction._tilings
    monkeypatch.setattr(contraction, "_tilings", lambda *x: tilings(*x)[-1:])


def skip_unless_driver_has(launch, backend):
    if launch != "fragment" and backend._engine.device.context.gl.version_code < 430:
        pytest.skip("before OpenGL 4.3 there are only fragment shaders")


def skip_if_slow(backend):
    if is_slow(backend):
        pytest.skip("too large for an interpreter")


def small_integers(*shape, dtype=np.float32):
    """Their products' sums are exact in any order, so a misplaced one always shows."""
    return np.random.default_rng(shape).integers(-7, 8, shape).astype(dtype)


def runs_in_tiles(tensor):
    return "ROW_BLOCKS" in gl.explain(tensor)


def assert_equals(tensor, expected, dtype=np.float32):
    np.testing.assert_array_equal(tensor.numpy(), np.asarray(expected).astype(dtype), strict=True)
