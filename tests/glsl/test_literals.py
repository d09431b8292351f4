"""A rewritten literal has the nearest value to the original, however a compiler reads digits."""

import math
import re

import numpy as np
import pytest

from glbackend.glsl.literals import with_exact_literals
from tests.support.other_compilers import misread


def value_of(text, kind):
    """Work out a product or a quotient of literals, as a compiler that misreads them would."""
    value, *factors = (misread(number, kind) for number in re.findall(r"\d[\d.e+-]*", text))
    for factor in factors:
        value = value / factor if "/" in text else value * factor
    return value


@pytest.mark.parametrize(("kind", "suffix"), [(np.float32, ""), (np.float64, "lf")])
def test_every_value_is_read_exactly(kind, suffix):
    info = np.finfo(kind)
    values = np.abs(np.random.default_rng(0).integers(0, 256, 4000, np.uint8).view(kind))
    edges = [info.max, info.tiny, info.smallest_subnormal, 0.1, 0.5, 255, 2.0**-24, math.pi]
    for value in [*values[np.isfinite(values)], *map(kind, edges)]:
        literal = np.format_float_scientific(value)
        assert value_of(with_exact_literals(literal + suffix), kind) == value, literal


@pytest.mark.parametrize("literal", [".1", "1e-1", "1.E-1", "0.1f", "0.100000000000000000001"])
def test_each_spelling_is_rewritten(literal):
    assert with_exact_literals(f"x / {literal};") == "x / (13421773. / 8388608. / 16.);"


@pytest.mark.parametrize(
    "text", ["0.5 * 255.0", "0.0", "0x1e5u", "v1e5", "a[1].x", "// 0.1", "1e999", "1e-999", "1e39"]
)
def test_other_text_is_left_alone(text):
    assert with_exact_literals(text) == text
