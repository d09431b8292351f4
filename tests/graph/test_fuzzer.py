"""A quick seeded slice of the fuzzer, and proof that it can find and shrink a fault."""

import pytest

from glbackend.core.layout import Layout
from glbackend.glsl import sources
from tests.fuzzer.campaign import Campaign

pytestmark = pytest.mark.slow


def test_shaders_agree_with_numpy(new_backend):
    campaign = Campaign()
    reports = [campaign.run(structure, variants=3) for structure in range(40)]
    campaign.close()
    assert not any(reports), "\n\n".join(filter(None, reports))
    assert campaign.counts["passed"] > 100


@pytest.mark.parametrize(("mode", "structures"), [("gl", 15), ("cpu", 80)])
def test_jitted_programs_agree_with_numpy_on_two_calls(new_backend, mode, structures):
    campaign = Campaign("jit", mode)
    reports = [campaign.run(structure, variants=2) for structure in range(structures)]
    campaign.close()
    assert not any(reports), "\n\n".join(filter(None, reports))
    assert campaign.counts["passed"] > 1.5 * structures


def test_a_planted_fault_is_found_and_shrunk(new_backend, monkeypatch):
    table = sources.stage_table

    def without_offsets(stages, maps):
        return table(stages, tuple(x._replace(offset=0) if type(x) is Layout else x for x in maps))

    monkeypatch.setattr(sources, "stage_table", without_offsets)
    campaign = Campaign()
    report = next(filter(None, (campaign.run(structure, variants=1) for structure in range(40))))
    campaign.close()
    assert 1 <= sum(line.startswith("v") and " = " in line for line in report.splitlines()) <= 3


@pytest.mark.parametrize(("mode", "programs"), [("gl", 6), ("cpu", 60)])
def test_steps_that_change_pythons_state_agree_with_the_plain_ones(new_backend, mode, programs):
    campaign = Campaign("state", mode)
    reports = [campaign.run(seed, variants=1) for seed in range(programs)]
    campaign.close()
    assert not any(reports), "\n\n".join(filter(None, reports))


def test_a_guard_that_misses_a_change_is_found(monkeypatch):
    monkeypatch.setattr("glbackend.tracer.values.is_same_value", lambda a, b: True)
    campaign = Campaign("state", "cpu")
    assert "and not" in next(filter(None, (campaign.run(seed, 1) for seed in range(60))))


@pytest.mark.parametrize("kind", ["grad", "vmap"])
@pytest.mark.parametrize(("mode", "structures"), [("gl", 8), ("cpu", 80)])
def test_gradients_and_batches_are_right(new_backend, kind, mode, structures):
    campaign = Campaign(kind, mode)
    reports = [campaign.run(structure, variants=2) for structure in range(structures)]
    campaign.close()
    assert not any(reports), "\n\n".join(filter(None, reports))
    assert campaign.counts["passed"] > structures


def test_a_wrong_gradient_is_found(monkeypatch):
    monkeypatch.setattr("glbackend.transforms.reductions.flip", lambda x, axis: x)
    campaign = Campaign("grad", "cpu")
    assert "cumulative_sum" in next(filter(None, (campaign.run(seed, 1) for seed in range(400))))
