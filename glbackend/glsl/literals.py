"""Rewrites decimal literals so that no compiler has to round them.

GLSL does not say how a literal is rounded, and some compilers are a step off. All of them read a
whole number that fits the type's significand exactly, and scale it exactly by powers of two.
"""

import math
import re
from fractions import Fraction
from functools import lru_cache

import numpy as np

_LITERAL_OR_COMMENT = re.compile(
    r"//.*|(?<![\w.])(?P<number>(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?)"
    r"(?:(?P<double>lf|LF)|[fF])?(?!\w)"
)
_MAX_CHARACTERS = 1100  # a double's exact decimal is shorter, and Python refuses far longer ones


def with_exact_literals(text: str) -> str:
    """Write each float literal as a whole number, multiplied or divided by powers of two."""

    def rewrite(match: re.Match[str]) -> str:
        number = match["number"]
        return (number and _exact_form(number, bool(match["double"]))) or match[0]

    return _LITERAL_OR_COMMENT.sub(rewrite, text)


@lru_cache(maxsize=2048)
def _exact_form(number: str, is_double: bool) -> str | None:
    """Spell the value nearest to `number`, or return None to leave the literal as it is."""
    if len(number) > _MAX_CHARACTERS or not 0 < float(number) < math.inf:
        return None
    info = np.finfo(np.float64 if is_double else np.float32)
    bits, suffix, value = info.nmant + 1, "lf" if is_double else "", Fraction(number)
    exponent = max(math.frexp(float(number))[1] - 1, info.minexp) - info.nmant
    whole = round(value / Fraction(2) ** exponent)
    nearest = whole * Fraction(2) ** exponent
    is_plain = nearest == value and len(number) <= 7 and not is_double  # such as 0.5 or 255.0
    if is_plain or not 0 < nearest <= float(info.max):
        return None
    if nearest.denominator == 1 and nearest <= 1 << bits:
        return f"{nearest}.{suffix}"
    zeros = (whole & -whole).bit_length() - 1
    whole, exponent = whole >> zeros, exponent + zeros
    full, rest = divmod(abs(exponent), bits - 1)
    factors = [whole, *[1 << (bits - 1)] * full, *[1 << rest] * (rest > 0)]
    operator = " * " if exponent > 0 else " / "
    return f"({operator.join(f'{factor}.{suffix}' for factor in factors)})"
