"""Every gradient of two whole networks, beside PyTorch's in float64 and in float32."""

import importlib

import numpy as np
import pytest

import glbackend as gl
from benchmarks.namespaces import for_torch

torch = pytest.importorskip("torch")
training = importlib.import_module("benchmarks.training")  # which needs the same extra
pytestmark = pytest.mark.slow


def pytorchs_gradients(dtype, loss, weights, *inputs):
    tensors = {
        name: torch.tensor(x, dtype=dtype, requires_grad="running" not in name)
        for name, x in weights.items()
    }
    given = [torch.tensor(x, dtype=dtype if x.dtype.kind == "f" else None) for x in inputs]
    loss(for_torch(torch, "cpu"), tensors, *given).backward()
    return {name: x.grad.numpy() for name, x in tensors.items() if x.requires_grad}


@pytest.fixture(scope="module", params=["ResNet-18", "MiniLM"])
def network(request):
    case = training.network_cases(batch=4, side=48, length=8)[request.param]
    exact, single = (pytorchs_gradients(x, *case) for x in (torch.double, torch.float))
    return case, exact, {name: np.linalg.norm(single[name] - exact[name]) for name in exact}


@pytest.mark.parametrize("mode", ["gl", "cpu"])
def test_each_gradient_errs_at_most_three_times_as_much_as_pytorchs(new_backend, network, mode):
    case, exact, allowed = network
    backend = new_backend() if mode == "gl" else gl.Backend("cpu")
    loss, *arguments = training.on_glbackend(backend, *case)
    found = gl.jit(gl.grad(loss))(*arguments)
    ratios = {
        name: np.linalg.norm(found[name].numpy() - x) / allowed[name] for name, x in exact.items()
    }
    assert {name: ratio for name, ratio in ratios.items() if not ratio <= 3} == {}
