"""Lists what the math library assumes of a driver's doubles. If any fails, NumPy does float64."""

from math import inf, log, nan

from glbackend.core.dtypes import FLOAT64
from glbackend.glsl.self_check import Assumption, Checks

_STEP = 2.0**-52  # between the doubles just above 1
_LARGEST = (2 - _STEP) * 2.0**1023
_SMALLEST = 2.0**-1022
_LEAST = 2.0**-1074
_THIRD = 1 / 3
_UNUSED = (0, 0, 0, 0)

# fmt: off
_ASSUMPTIONS = (
    Assumption("its doubles do not hold 64 bits", "opaque(a)",
        (-_LARGEST, _SMALLEST, 1 + _STEP, -0.0), _UNUSED, (-_LARGEST, _SMALLEST, 1 + _STEP, -0.0)),
    Assumption("it does not round sums to nearest", "a + b",
        (1, 1 + _STEP, 1, -1), (_STEP / 2, _STEP / 2, 0.75 * _STEP, -0.75 * _STEP),
        (1, 1 + 2 * _STEP, 1 + _STEP, -1 - _STEP)),
    Assumption("it does not round products to nearest", "a * b",
        (1.5, 1.5, 1.75, -1.75), (1 + _STEP, 1 + 3 * _STEP, 1 + _STEP, 1 + _STEP),
        (1.5 + 2 * _STEP, 1.5 + 4 * _STEP, 1.75 + 2 * _STEP, -1.75 - 2 * _STEP)),
    Assumption("its sums lose NaN or infinity", "a + b",
        (nan, inf, -inf, _LARGEST), (1, -inf, 1, _LARGEST), (nan, nan, -inf, inf)),
    Assumption("its products lose NaN, infinity or the sign of zero", "a * b",
        (nan, inf, _LARGEST, -1), (0, 0, -2, 0), (nan, nan, -inf, -0.0)),
    Assumption("it does not make NaN of inf - inf", "opaque(a) - distinct(a)",
        (inf, -inf, nan, 1), _UNUSED, (nan, nan, nan, 0)),
    Assumption("it reorders sums that must stay as written", "opaque(a + b) - b",
        (1, 3, 0.5, 5), (2**60, 2**60, 2**52, 1), (0, 0, 0, 5)),
    Assumption("it fuses a product that must be rounded", "opaque(a * a) - b",
        (1 + 2**-27, 2**27 + 1, 3, 2), (1 + 2**-26, 2**54, 1, 1), (0, 2**28, 8, 3)),
    Assumption("it lets a value that was not selected into the result",
        "select(is_finite(a), a, b)",
        (nan, inf, 3, -0.0), (1, 2, nan, inf), (1, 2, 3, -0.0)),
    Assumption("its double constants do not hold 64 bits", "a * D_LN2",
        (1, -2, 2.0**900, 2.0**-900), _UNUSED,
        (log(2), -2 * log(2), 2.0**900 * log(2), 2.0**-900 * log(2))),
    Assumption("it misreads double literals",
        "select(lt(a, b), D(5.9604644775390625e-08lf), D(2.0222662487111665e-21lf)) * a",
        (1, -1, 2, 4), (2, 2, 1, 1),
        (2.0**-24, -(2.0**-24), 2 * 2.0222662487111665e-21, 4 * 2.0222662487111665e-21)),
    Assumption("it takes doubles apart wrongly", "with_high_word(a, high_word(b))",
        (1 + _STEP, 1 + 2**-21, 0, _LARGEST), (-2, 2.0**900, -inf, 1),
        (-2 - 2 * _STEP, (1 + 2**-21) * 2.0**900, -inf, 1 + 2**-20 - _STEP)),
    Assumption("it compares doubles wrongly", "D(I(lt(a, b)) + 2 * I(eq(a, b)) + 4 * I(ge(a, b)))",
        (-0.0, _LARGEST, nan, 1), (0, inf, 1, 1 + _STEP), (6, 1, 0, 1)),
    Assumption("it loses bits when it changes a sign", "negated(a) + magnitude(b)",
        (1 + _STEP, -_THIRD, 0, 0), (0, 0, -_THIRD, _LARGEST),
        (-1 - _STEP, _THIRD, _THIRD, _LARGEST)),
    Assumption("it loses bits when it limits a double", "at_least(at_most(a, b), D(-D_THIRD))",
        (1 + _STEP, inf, -1, 2.0**900), (2, _THIRD, 0, inf),
        (1 + _STEP, _THIRD, -_THIRD, 2.0**900)),
    Assumption("it loses bits of a lone double", "D(first_double(a) * first_double(b) - 1.0)",
        [1 + _STEP] * 4, [1 + 2 * _STEP] * 4, [3 * _STEP] * 4),
    Assumption("it converts wrongly between floats and doubles", "D(opaque(T(a)))",
        (1 + 2**-23, -(2.0**127), 2.0**-126, -inf), _UNUSED,
        (1 + 2**-23, -(2.0**127), 2.0**-126, -inf)),
    Assumption("it converts wrongly between doubles and integers", "D(I(a)) + D(words_of(b).lo)",
        (-1.75, 2**31 - 0.5, -(2**31) + 1, 0), (0, 0, 0, _LARGEST),
        (-1, 2**31 - 1, -(2**31) + 1, 2**32 - 1)),
    Assumption("it miscompiles our exact products", "product_excess(a, high_half(a), a, b)",
        (1 + _STEP, 1 + 2**-30, 3, 2**40 + 1), (1 + 2 * _STEP, 1 + 2**-29, 9, 2.0**80 + 2**41),
        (_STEP**2, 2.0**-60, 0, 1)),
)

# A driver that fails these keeps its doubles, but mode "auto" does not use them.
_SUBNORMALS = (
    Assumption("its sums flush subnormals", "a + b",
        (_LEAST, _SMALLEST, 1.5 * _SMALLEST, -_LEAST), (_LEAST, -_LEAST, -_SMALLEST, 0),
        (2 * _LEAST, _SMALLEST - _LEAST, _SMALLEST / 2, -_LEAST)),
    Assumption("its products flush subnormals", "a * b",
        (_LEAST, _SMALLEST, 2.0**-537, -_LEAST), (2.0**100, 0.5, 2.0**-537, 3),
        (2.0**-974, _SMALLEST / 2, _LEAST, -3 * _LEAST)),
)
# fmt: on

DOUBLES = Checks(FLOAT64, _ASSUMPTIONS, ("lib/double_exponential.glsl",))
SUBNORMAL_DOUBLES = Checks(FLOAT64, _SUBNORMALS, ())
