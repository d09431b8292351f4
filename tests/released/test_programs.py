"""The released docs' programs run, after the upgrade steps in CHANGELOG.md, and print the same."""

import re
import tomllib
from pathlib import Path

import pytest

from tests.support.processes import ROOT, run_python

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
PROGRAMS = {path.stem: path for path in sorted((HERE / "programs").glob("*.txt"))}
UPGRADES = tomllib.loads((HERE / "upgrades.toml").read_text(encoding="utf-8")).get("upgrade", [])

# In these, the comment beside a `print` describes the output. Elsewhere it is the output.
DESCRIBED = {"tour", "performance"}


def upgraded(name, upgrades, changelog):
    """Apply a program's upgrades, each of which must quote a breaking change."""
    sections = re.findall(r"^### Breaking changes$(.*?)(?=^##|\Z)", changelog, re.M | re.S)
    steps = " ".join(" ".join(sections).split())
    code = PROGRAMS[name].read_text(encoding="utf-8")
    for upgrade in upgrades:
        assert upgrade["program"] in PROGRAMS, "no such program"
        if upgrade["program"] == name:
            words = " ".join(upgrade["changelog"].split())
            assert words and words in steps, "CHANGELOG.md lacks the upgrade step"
            assert code.count(upgrade["old"]) == 1, "the old text must be in the program once"
            code = code.replace(upgrade["old"], upgrade["new"])
    return code


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_released_program_runs(name, tmp_path, shared_backends):
    shared_backends("packed")  # skips if there is no driver
    code = upgraded(name, UPGRADES, (ROOT / "CHANGELOG.md").read_text(encoding="utf-8"))
    path = tmp_path / "program.py"
    path.write_text(code, encoding="utf-8")
    result = run_python(path, cwd=tmp_path, SCIPY_ARRAY_API="")  # a program sets what it needs
    assert result.returncode == 0, result.stderr
    promised = re.findall(r"^ *print\(.*\)  # (.*)", code, re.MULTILINE)
    if promised and name not in DESCRIBED:
        assert result.stdout.splitlines() == promised


def test_a_break_needs_its_step_in_the_changelog():
    upgrade = {"program": "fft", "changelog": "Write `tau`", "old": "2 * gl.pi", "new": "gl.tau"}
    step = "- `pi` is gone. Write\n  `tau`.\n"
    assert "gl.tau * 50" in upgraded("fft", [upgrade], f"### Breaking changes\n\n{step}")
    with pytest.raises(AssertionError, match="lacks the upgrade step"):
        upgraded("fft", [upgrade], f"### Breaking changes\n\n### Added\n\n{step}")
