"""The pages about ops say what the code does."""

import re

import pytest

import glbackend as gl
from glbackend.core.dtypes import ALL
from glbackend.ops import OPS
from tools import write_op_reference

DOCS = write_op_reference.PAGE.parent


def test_the_op_reference_is_not_stale():
    written = write_op_reference.PAGE.read_text(encoding="utf-8")
    assert written == write_op_reference.page(), "run python -m tools.write_op_reference"


@pytest.mark.parametrize("engine", ["megengine", "tfjs", "tract", "webdnn", "xnnpack"])
def test_the_compat_page_has_every_name(engine):
    sections = (DOCS / "compat.md").read_text(encoding="utf-8").split("\n## ")
    (section,) = [text for text in sections if text.startswith(f'`"{engine}"`')]
    assert set(gl.compat.names(engine)) <= set(re.findall(r"\w+", section))


@pytest.mark.parametrize("page", ["../guides/kernels.md", "compat.md"])
def test_the_first_example_gives_what_it_says(any_backend, register, capsys, page):
    code = re.findall(r"(?s)```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"))[0]
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*  # (.*)", code)


@pytest.mark.parametrize("name", sorted(name for name in OPS if name in gl.__all__))
def test_help_says_truly_whether_an_op_refuses_a_dtype(shared_backends, name):
    function, op = getattr(gl, name), OPS[name]
    chosen = [gl.int8] * bool(op.takes_dtype)
    required = [1 for param in op.params if param.default is None]
    refused = []
    for dtype in ALL:
        x = shared_backends("cpu").asarray([1], dtype)
        try:
            function(*[x] * op.arity, *required, *chosen)
        except TypeError:
            refused.append(dtype)
    assert bool(refused) == ("TypeError:" in function.__doc__)
    assert op.takes_dtype or not op.dtypes & set(refused)
