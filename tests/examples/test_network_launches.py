"""The launches that each run of the two jitted networks takes, when every launch is a draw."""

import pytest

from benchmarks.namespaces import for_glbackend
from benchmarks.networks import NETWORKS
from glbackend.core.driver_profile import GPU, LLVMPIPE
from glbackend.gpu.context import Context

MOST_LAUNCHES = {"resnet-18": 60, "minilm": 130}


@pytest.mark.parametrize("profile", [LLVMPIPE, GPU], ids=lambda profile: profile.name)
@pytest.mark.parametrize("network", NETWORKS, ids=lambda network: network.name)
def test_a_run_stays_within_its_launches(new_backend, monkeypatch, network, profile):
    backend = new_backend(launch="fragment")
    device = backend._engine.device
    device.target = device.target._replace(profile=profile)
    # test_models.py checks the values.
    monkeypatch.setattr(Context, "draw", lambda *_: None)
    run = network.bound_to(for_glbackend(backend, jit=True))
    inputs = [backend.asarray(array) for array in network.inputs(network.only_size)]
    run(*inputs)
    before = backend.stats().launches
    run(*inputs)
    assert 0 < backend.stats().launches - before <= MOST_LAUNCHES[network.name]
