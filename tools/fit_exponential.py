"""Prints the polynomials of shaders/lib/exponential.glsl and logarithm.glsl."""

import numpy as np
from minimax import Floats, fit, literal, report

LN2 = np.log(2)
# A little more than the reduced ranges, since the reductions round.
HALF_STEP = 0.5001
LARGEST_RATIO = 1.0001 * (np.sqrt(2) - 1) / (np.sqrt(2) + 1)


def atanh_ratio(square: Floats) -> Floats:
    """atanh(s) / s, given s²."""
    return np.arctanh(np.sqrt(square)) / np.sqrt(square)


def leading_bits(value: float, bits: int) -> float:
    """`value`, rounded to so few bits that its product with another short number is exact."""
    fraction, exponent = np.frexp(value)
    return float(np.ldexp(np.round(fraction * 2**bits), exponent - bits))


def main() -> None:
    for name, value in [("LN2", LN2), ("LOG10_2", np.log10(2)), ("TWO_LOG2_E", 2 / LN2)]:
        high = leading_bits(value, 12)
        print(f"const float {name}_HIGH = {high};")
        print(f"const float {name}_LOW = {literal(value - high)};")

    reach = HALF_STEP * LN2
    expm1 = fit(lambda r: np.expm1(r) - r, -reach, reach, range(2, 7), lambda r: 1 / np.expm1(r))
    report("expm1_reduced", expm1, "r")

    exp2 = fit(lambda r: np.exp2(r) - 1, -HALF_STEP, HALF_STEP, range(1, 6), lambda r: np.exp2(-r))
    report("exp2_reduced", exp2, "r")

    top = LARGEST_RATIO**2
    log = fit(lambda z: 2 * (atanh_ratio(z) - 1), 0, top, range(1, 4), lambda z: 0 * z + 0.5)
    report("log1p_reduced", log, "z")

    high = leading_bits(2 / LN2, 12)
    log2 = fit(
        lambda z: 2 / LN2 * atanh_ratio(z) - high, 0, top, range(4), lambda z: 0 * z + LN2 / 2
    )
    report("log2_extended", log2, "z")


if __name__ == "__main__":
    main()
