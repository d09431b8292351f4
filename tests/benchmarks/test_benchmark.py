"""The benchmark checks what it times, and its figures reach the pages."""

import shutil

import pytest

from benchmarks import comparison, publish, timing
from benchmarks.comparison import Row, compare
from benchmarks.engines import Trial, open_engines
from benchmarks.networks import NETWORKS
from benchmarks.report import Run, details
from benchmarks.workloads import PICTURES, WORKLOADS
from glbackend.gpu.context import Context
from tests.support.processes import ROOT


@pytest.fixture
def engines(monkeypatch):
    monkeypatch.setattr(comparison, "interleaved", lambda runners, _: dict.fromkeys(runners, 1.0))
    return open_engines(["numpy", "cpu", "cpu-jit"])


@pytest.mark.parametrize("workload", WORKLOADS + NETWORKS, ids=lambda workload: workload.name)
@pytest.mark.slow
def test_glbackend_and_numpy_do_the_same_work(workload, engines):
    row = compare(workload, workload.only_size or 1 << 12, engines, rounds=1)
    assert row.failures == {}
    assert set(row.resident) == set(engines)


def test_pictures_are_measured_beside_scipy(engines):
    rows = [compare(workload, 1 << 10, engines, rounds=1) for workload in PICTURES]
    assert all(set(row.resident) == set(engines) for row in rows)
    rows[0].resident["cpu"] = 1 / 16
    assert "| geometric mean |  |  | 2 | 1 |" in details(Run("software", "", "", rows, {}))


def test_an_engine_with_a_wrong_result_gets_no_figure(engines):
    add = next(workload for workload in WORKLOADS if workload.name == "add")
    engines["lazy"] = lambda _, arrays: Trial(lambda: None, lambda: arrays[:1])
    row = compare(add, 1 << 10, engines, rounds=1)
    assert "lazy" not in row.resident and "off by" in row.failures["lazy"]
    assert "| failed |" in details(Run("software", "", "", [row], {}))


@pytest.mark.parametrize("engine", ["gl", "gl-jit"])
@pytest.mark.parametrize("name", ["gelu", "heat"])
def test_throughput_launches_every_call_and_waits_once(shared_backends, monkeypatch, engine, name):
    shared_backends("packed")  # skips if there is no driver
    workload = next(workload for workload in WORKLOADS if workload.name == name)
    trial = open_engines([engine])[engine](workload, workload.inputs(1 << 10))
    trial.run(3)
    waits, finish = [], Context.finish
    monkeypatch.setattr(Context, "finish", lambda context: waits.append(finish(context)))
    before = trial.backend.stats().launches
    trial.run()
    each = trial.backend.stats().launches - before
    trial.run(100)
    assert trial.backend.stats().launches - before == 101 * each > 0
    assert len(waits) == 2


def test_a_peer_that_queues_work_gets_both_figures(monkeypatch):
    """On a made-up clock, a call takes 1 ms or 10, and a wait 1 ms."""
    now = [0.0]

    def spend(seconds):
        now[0] += seconds

    def peer(seconds):
        return lambda _, x: Trial(lambda: spend(seconds), lambda: [-x[0]], lambda _: spend(1e-3))

    for module in (comparison, timing):
        monkeypatch.setattr(module, "clock", lambda: now[0])
    blocking = lambda _, x: Trial(lambda: spend(0.5), lambda: [-x[0]])  # noqa: E731
    engines = {"numpy": blocking, "quick": peer(1e-3), "slow": peer(1e-2)}
    row = compare(WORKLOADS[0], 1 << 10, engines, rounds=1)
    assert row.resident == pytest.approx({"numpy": 0.5, "quick": 2e-3, "slow": 11e-3})
    assert row.queued == pytest.approx({"numpy": 0.5, "quick": 1.01e-3, "slow": 1e-2 + 1e-3 / 22})


@pytest.mark.parametrize("kind", ["software", "hardware"])
def test_a_saved_run_replaces_its_own_figures(kind, tmp_path, monkeypatch):
    (tmp_path / "docs/reference").mkdir(parents=True)
    pages = [tmp_path / "README.md", tmp_path / "docs/reference/performance.md"]
    for page in pages:
        shutil.copy(ROOT / page.relative_to(tmp_path), page)
    monkeypatch.setattr(publish, "_ROOT", tmp_path)
    monkeypatch.setattr("sys.argv", ["publish", str(tmp_path / "run.json")])
    latency = {"numpy": 0.1, "gl": 0.4, "gl-jit": 0.02}
    for machine in ("first machine", "second machine"):
        row = Row("gelu", 1 << 24, latency, latency | {"gl": 0.2}, {}, {})
        Run(kind, machine, "", [row], {}).save(tmp_path / "run.json")
        publish.main()
    for text in (page.read_text(encoding="utf-8") for page in pages):
        assert "second machine" in text and "first machine" not in text
        assert "| gelu | 2^24 | 100 | 0.25 | 5 |" in text
        assert text.count("<!-- end -->") == 2
    assert "| gelu | 2^24 | 100 | 0.5 | 5 |" in text
    assert "| gelu | 2^24 | GB/s | 1.34 | 0.671 | 6.71 |" in text
    assert (tmp_path / f"docs/reference/benchmark-{kind}.png").exists()
