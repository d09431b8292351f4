"""Each of the doubles' assumptions can fail, and a driver that fails one gets no doubles."""

import numpy as np
import pytest

from glbackend.glsl.double_check import DOUBLES
from glbackend.gpu import self_check
from tests.gpu.test_self_check import rewrite_shaders

# Words of each fault, and what such a driver would compute in place of the row's expression.
BROKEN = {
    "doubles do not hold": "D(T(a))",
    "round sums": "high_half(a + b)",
    "round products": "D(T(a) * T(b))",
    "sums lose": "min(a + b, 1e308lf)",
    "products lose": "select(eq(b, D(0.0)), D(0.0), a * b)",
    "inf - inf": "D(0.0)",
    "reorders": "a",
    "fuses": "opaque(a - 1.0) * opaque(a + 1.0) + opaque(1.0 - b)",
    "not selected": "mix(b, a, D(is_finite(a)) + 1e-9)",
    "constants": "a * 0.6931471805599453",
    "apart": "double_from_words(words_of(b).lo, words_of(a).hi)",
    "compares": "D(I(lt(T(a), T(b))) + 2 * I(eq(T(a), T(b))) + 4 * I(ge(T(a), T(b))))",
    "changes a sign": "D(-T(a)) + D(abs(T(b)))",
    "limits a double": "D(max(min(T(a), T(b)), T(-D_THIRD)))",
    "lone double": "D(float(first_double(a)) * first_double(b) - 1.0)",
    "literals": "select(lt(a, b), D(5.960464477539064e-08lf), D(2.0222662487111665e-21lf)) * a",
    "floats and doubles": "clamp(a, -1e38lf, 1e38lf)",
    "doubles and integers": "D(I(a)) + D(I(words_of(b).lo))",
    "exact products": "opaque(a * a) - b",
}


@pytest.mark.parametrize("packed", [True, False])
def test_every_fault_is_found(needs_doubles, new_backend, monkeypatch, packed):
    def broken(match):
        fault = DOUBLES.rows[int(match[1])].fault
        (expression,) = [text for words, text in BROKEN.items() if words in fault]
        return f"if (row == {match[1]}) return {expression};"

    device = new_backend(packed=packed)._engine.device
    assert self_check._faults(device, DOUBLES) == []
    rewrite_shaders(monkeypatch, r"if \(row == (\d+)\) return .*;", broken)
    assert self_check._faults(device, DOUBLES) == [row.fault for row in DOUBLES.rows]
    assert not self_check.doubles_pass(device)


def test_no_value_is_subnormal_since_llvmpipe_flushes_those():
    size = np.abs([DOUBLES.column(name) for name in ("a", "b", "expected")])
    assert not ((size > 0) & (size < np.finfo(np.float64).tiny)).any()
