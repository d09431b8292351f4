"""Prints the polynomials of shaders/lib/exponential.glsl and logarithm.glsl."""

import numpy as np
from minimax import Floats, fit, high_part, report, report_split

LN2 = np.log(2)
# A little more than the reduced ranges, since the reductions round.
HALF_STEP = 0.5001
LARGEST_RATIO = 1.0001 * (np.sqrt(2) - 1) / (np.sqrt(2) + 1)


def atanh_ratio(square: Floats) -> Floats:
    """Compute atanh(s) / s, given s²."""
    return np.arctanh(np.sqrt(square)) / np.sqrt(square)


def main() -> None:
    report_split("LN2", LN2)
    report_split("LOG10_2", np.log10(2))

    reach = HALF_STEP * LN2
    expm1 = fit(lambda r: np.expm1(r) - r, -reach, reach, range(2, 7), lambda r: 1 / np.expm1(r))
    report("expm1_reduced", expm1, "r")

    exp2 = fit(lambda r: np.exp2(r) - 1, -HALF_STEP, HALF_STEP, range(1, 6), lambda r: np.exp2(-r))
    report("exp2_reduced", exp2, "r")

    top = LARGEST_RATIO**2
    log = fit(
        lambda z: 2 * (atanh_ratio(z) - 1), 0, top, range(1, 4), lambda z: np.full_like(z, 0.5)
    )
    report("log1p_reduced", log, "z")

    high = high_part(2 / LN2)  # the constant term makes up the rest
    print(f"const float TWO_LOG2_E_HIGH = {high};")
    log2 = fit(
        lambda z: 2 / LN2 * atanh_ratio(z) - high,
        0,
        top,
        range(4),
        lambda z: np.full_like(z, LN2 / 2),
    )
    report("log2_extended", log2, "z")


if __name__ == "__main__":
    main()
