"""Prints the polynomials of shaders/lib/gaussian.glsl, and gelu_tanh's split constants."""

import numpy as np
from minimax import Floats, fit, report, report_split
from scipy.special import erf, erfc, erfcinv, erfcx, erfinv

TAIL_STARTS = 0.025  # inverse_erf's two fits meet at this value of erfc


def minus_log_erfc(a: Floats) -> Floats:
    return np.where(a < 1, -np.log1p(-erf(a)), -np.log(erfc(a)))


def central_ratio(w: Floats) -> Floats:
    """Compute erfinv(x) / x, given w = -ln(1 - x²)."""
    x = np.sqrt(-np.expm1(-w))
    return erfinv(x) / x


def tail(s: Floats) -> Floats:
    """Compute erfcinv(y), given s = sqrt(-ln y)."""
    return erfcinv(np.exp(-s * s))


def main() -> None:
    exponent = fit(minus_log_erfc, 0, 3.95, range(1, 9), lambda a: erfc(a) / erf(a))
    report("positive_erf", exponent, "a")

    divisor = fit(lambda a: 1 / erfcx(a) - 1 - 1.5 * a, 0, 9.4, range(1, 6), erfcx, range(1, 5))
    report("erfc_divisor", divisor, "a")

    widest = -np.log(TAIL_STARTS * (2 - TAIL_STARTS))
    centre = fit(central_ratio, 0, widest, range(7))
    report("inverse_erf_centre", centre, "w")

    start = np.sqrt(-np.log(TAIL_STARTS))
    far = fit(lambda s: tail(s) - s, start, 9.35, range(4), lambda s: 1 / tail(s), range(1, 4))
    report("inverse_erf_tail", far, "s")

    linear = 2 * np.sqrt(2 / np.pi)
    report_split("GELU_LINEAR", linear)
    report_split("GELU_CUBIC", 0.044715 * linear)


if __name__ == "__main__":
    main()
