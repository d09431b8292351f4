"""Every op on ANGLE and SwiftShader, which share nothing with Mesa, to the same bounds."""

import pytest

import glbackend as gl
from glbackend.qualification.op_cases import wide_cases
from tests.ops.test_ops import TEXTURE_CASES, assert_right, problems

# Between them, these call nearly all of the complex library.
COMPLEX_NAMES = {f"{name}-complex64" for name in ("sqrt", "tanh", "pow")}
COMPLEX_CASES = [case for case in wide_cases() if str(case) in COMPLEX_NAMES]


@pytest.mark.parametrize("case", TEXTURE_CASES + COMPLEX_CASES, ids=str)
def test_op_in_the_browser(case, page):
    inputs, answers = problems(case, False)

    def each_way(*tensors):
        return [case.record(tensors[0].device, tensors, keywords) for keywords, _ in answers]

    results = page.run(gl.export_webgl(each_way, *inputs), *inputs)
    for got, (keywords, want) in zip(results, answers, strict=True):
        if case.result_dtype == gl.bool:
            assert got.max() <= 1
            got = got.view(bool)
        assert_right(case, inputs, keywords, got, want)
