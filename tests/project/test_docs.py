"""The README and the pages under docs/: their Python runs, and their links lead somewhere."""

import re
from urllib.parse import unquote, urlsplit

import pytest

from tests.support.processes import ROOT, run_python

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"""\]\(([^)\s]+)|^\[[^]]+\]: +(\S+)|(?:src|href)="([^"]+)""", re.MULTILINE)


def script(page):
    """The page's Python blocks, each on its own lines, so that a traceback points into the page."""
    text = page.read_text(encoding="utf-8")
    lines = []
    for block in FENCE.finditer(text):
        indent, language, code = block.groups()
        if language == "python":
            lines += [""] * (text.count("\n", 0, block.start(3)) - len(lines))
            lines += [line.removeprefix(indent) for line in code.splitlines()]
    return "\n".join(lines)


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ +(.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@each([page for page in PAGES if script(page)])
@pytest.mark.slow
def test_the_python_runs_from_top_to_bottom(page, tmp_path, shared_backends):
    shared_backends("packed")  # skips if there is no driver
    path = tmp_path / f"{page.stem}_page.py"  # with a suffix, since numpy.py would hide NumPy
    path.write_text(script(page), encoding="utf-8")
    result = run_python(path, cwd=tmp_path, SCIPY_ARRAY_API="")  # a page sets what it needs
    assert result.returncode == 0, result.stderr


def test_the_readmes_first_example_prints_what_its_comments_say(shared_backends):
    shared_backends("packed")  # skips if there is no driver
    blocks = FENCE.findall((ROOT / "README.md").read_text(encoding="utf-8"))
    code = next(code for _, language, code in blocks if language == "python")
    promised = re.findall(r"^print\(.*\)  # (.*)", code, re.MULTILINE)
    result = run_python("-c", f"{code}\nassert backend.stats().cpu_kernels == 0")
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines() == promised
    assert promised[-1].startswith("1 launch")


@each([page for page in PAGES if page.stem in ("architecture", "internals", "testing")])
def test_the_source_files_that_a_page_names_exist(page):
    folders = ("glbackend", "shaders", "tests", "tools", "benchmarks")
    paths = [path.as_posix() for folder in folders for path in (ROOT / folder).rglob("*.*")]
    named = re.findall(r"`([\w/]+\.(?:py|glsl|js))`", prose(page))
    assert named
    assert [name for name in named if not any(x.endswith(f"/{name}") for x in paths)] == []


@each(PAGES)
def test_relative_links_resolve(page):
    broken = []
    for match in LINK.finditer(re.sub(r"`[^`\n]*`", "", prose(page))):
        link = urlsplit(match[match.lastindex])
        if link.scheme or link.netloc:
            continue
        target = page.parent / unquote(link.path) if link.path else page
        has_anchor = link.fragment and target.suffix == ".md"
        if not target.exists() or (has_anchor and link.fragment not in anchors(target)):
            broken.append(link.geturl())
    assert broken == []
