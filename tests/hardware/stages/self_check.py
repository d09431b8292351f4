"""The self-check under each launch and packing, with the values of each broken assumption."""

from contextlib import closing

import pytest

import glbackend as gl
from glbackend.__main__ import main
from glbackend.glsl.double_check import DOUBLES
from glbackend.glsl.self_check import FLOATS
from glbackend.gpu import device
from glbackend.gpu.self_check import run_checks


@pytest.mark.parametrize("packing", ["packed", "scalar"])
@pytest.mark.parametrize("launch", ["fragment", "compute"])
@pytest.mark.parametrize("checks", [FLOATS, DOUBLES], ids=["floats", "doubles"])
def test_assumptions(monkeypatch, checks, launch, packing):
    # The backend must open whatever the outcome, and claim the doubles that the driver lists.
    monkeypatch.setattr(device, "self_check", lambda _: None)
    monkeypatch.setattr(device, "doubles_pass", lambda _: True)
    try:
        backend = gl.Backend("gl", launch=launch, packed=packing == "packed")
    except gl.ContextError as error:
        if "needs OpenGL 4.3" not in str(error):
            raise
        pytest.skip("needs OpenGL 4.3")
    with closing(backend):
        opened = backend._engine.device
        if checks is DOUBLES and not opened.target.profile.doubles:
            pytest.skip("the driver has no doubles")
        found = opened.unmetered(lambda given: run_checks(given, checks))
    faults, lines = checks.faults(found), []
    columns = [*map(checks.column, ["a", "b"]), found, checks.column("expected")]
    for row, *values in zip(checks.rows, *(x.reshape(-1, 4) for x in columns), strict=True):
        if row.fault in faults:
            lines += [f"{row.fault}: {row.expression}"]
            for a, b, got, want in zip(*values, strict=True):
                lines += [f"  a = {a!s}, b = {b!s}: got {got!s}, expected {want!s}"]
    if lines:
        pytest.fail("\n".join(lines), pytrace=False)


def test_the_self_test(capsys):
    status, report = main([]), capsys.readouterr().out
    if status or "on shaders: passed" not in report:
        pytest.fail(report, pytrace=False)
