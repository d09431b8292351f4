"""Prints the constants of shaders/lib/angle.glsl, ops/trigonometric.glsl and ops/roots.glsl."""

import mpmath
import numpy as np
from minimax import Floats, fit, literal, report

mpmath.mp.prec = 400

# A little more than π/4, since the count of quarter turns comes from a rounded product.
LARGEST_SQUARE = (1.001 * np.pi / 4) ** 2
LEADING_ZEROS = 24  # so that the window for the biased exponent e starts at bit e - 128
WORDS = 7


def print_quarter_turn() -> None:
    """Print π/2 in four parts. Three have 12 bits, so their multiples up to 2^12 are exact."""
    rest = mpmath.pi / 2
    print(f"const float HALF_PI = {literal(float(rest))};")
    print(f"const float HALF_PI_LOW = {literal(float(rest - float(np.float32(float(rest)))))};")
    for part in range(1, 5):
        with mpmath.workprec(12 if part < 4 else 24):
            rounded = +rest
        print(f"const float HALF_PI_{part} = {literal(float(rounded))};")
        rest -= rounded
    print(f"const float HALF_PI_PAST_25_16 = {literal(float(8 * mpmath.pi - 25))};")


def print_two_over_pi() -> None:
    print(f"const float TWO_OVER_PI = {literal(2 / np.pi)};")
    digits = f"{int(2 / mpmath.pi * 2 ** (32 * WORDS - LEADING_ZEROS)):0{8 * WORDS}x}"
    for word in range(WORDS):
        print(f"const uint TWO_OVER_PI_{word} = 0x{digits[8 * word : 8 * word + 8]}u;")


def print_odd_series(function: np.ufunc, top: float, terms: int) -> None:
    """Fit function(r) = r + r·z·p(z), where z = r² is at most `top`."""

    def ratio(z: Floats) -> Floats:
        return function(np.sqrt(z)) / np.sqrt(z)

    series = fit(lambda z: ratio(z) - 1, 0, top, range(1, terms + 1), lambda z: 1 / ratio(z))
    report(function.__name__, series, "z")


def print_cosine() -> None:
    """Fit cos(r) = 1 + z·p(z), with as many terms as the sine has."""

    def cosine(z: Floats) -> Floats:
        return np.cos(np.sqrt(z))

    series = fit(lambda z: cosine(z) - 1, 0, LARGEST_SQUARE, range(1, 4), lambda z: 1 / cosine(z))
    report("cos", series, "z")


def print_cotangent() -> None:
    """Fit -cot(r) = -1/r + r·p(z)."""

    def excess(z: Floats) -> Floats:
        r = np.sqrt(z)
        return (1 / r - 1 / np.tan(r)) / r

    series = fit(excess, 0, LARGEST_SQUARE, range(4), lambda z: np.sqrt(z) * np.tan(np.sqrt(z)))
    report("cot", series, "z")


def print_cbrt_bias() -> None:
    """Search for the number that, added to a third of x's bits, best guesses its cube root."""
    x = np.geomspace(1, 8, 3000, dtype=np.float32)
    biases = (127 << 24) // 3 - np.arange(0, 1 << 19, 256, dtype=np.int32)
    guesses = (x.view(np.int32) // 3 + biases[:, None]).view(np.float32)
    errors = np.abs(guesses / np.cbrt(x) - 1).max(axis=1)
    print(f"const int CBRT_BIAS = {biases[errors.argmin()]:#x};  // error {errors.min():.3f}")


def main() -> None:
    print_quarter_turn()
    print_two_over_pi()
    print_odd_series(np.sin, LARGEST_SQUARE, 3)
    print_cosine()
    print_odd_series(np.tan, LARGEST_SQUARE, 7)
    print_cotangent()
    print_odd_series(np.arcsin, 0.25, 5)
    print_odd_series(np.arctan, 1, 8)
    print_cbrt_bias()


if __name__ == "__main__":
    main()
