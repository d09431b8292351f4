"""Prints shaders/lib/double_tables.glsl: the constants and polynomials of the float64 library."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import mpmath as mp
from minimax import Fit
from minimax_doubles import fit

HEADING = """\
// The constants and polynomials of the float64 library, as tools/fit_doubles.py prints them.
// An error is the fit's largest, relative to the function that it serves.

#include "lib/double.glsl"
"""

SLACK = mp.mpf("1.0001")  # a reduction rounds, and so may pass its range a little
TAIL_STARTS = mp.mpf(1) / 32  # inverse_erf's two fits meet at this value of erfc
ROOT_PI = mp.sqrt(mp.pi)


def literal(value: Any) -> str:
    return f"{float(value)!r}lf"


def constant(name: str, value: Any) -> None:
    print(f"const double D_{name} = {literal(value)};")


def split(name: str, value: Any, bits: int, parts: Sequence[str] = ("HIGH", "LOW")) -> None:
    """Print a constant as a sum. Every part but the last has only `bits` bits."""
    for part in parts[:-1]:
        with mp.workprec(bits):
            leading = +value
        constant(f"{name}_{part}", leading)
        value -= leading
    constant(f"{name}_{parts[-1]}", value)


def horner(name: str, variable: str, coefficients: Sequence[float]) -> None:
    """Print a polynomial as a function, given lowest power first."""
    highest, second, *rest = reversed(coefficients)
    sums = [f"{'-' if value < 0 else '+'} {literal(abs(value))};" for value in (second, *rest)]
    print(f"D {name}(D {variable}) {{")
    print(f"    D p = {literal(highest)} * {variable} {sums[0]}")
    print(*(f"    p = p * {variable} {text}" for text in sums[1:]), "    return p;\n}", sep="\n")


def report(name: str, variable: str, meaning: str, result: Fit) -> None:
    print(f"\n// {meaning} Error {result.error:.1e}.")
    if len(result.denominator) == 1:
        horner(name, variable, result.numerator)
    else:
        horner(f"{name}_top", variable, result.numerator)
        horner(f"{name}_bottom", variable, result.denominator)


def odd_series(name: str, function: Any, top: Any, terms: int) -> None:
    """Fit `function(s)` as s + s^3 p(s^2), for s up to `top`."""

    def ratio(z: Any) -> Any:
        return function(mp.sqrt(z)) / mp.sqrt(z)

    result = fit(lambda z: (ratio(z) - 1) / z, 0, top**2, range(terms), lambda z: z / ratio(z))
    report(f"{name}_series", "z", f"({name}(s) - s) / s^3, given z = s^2.", result)


def constants() -> None:
    for name, value in [("LN2", mp.ln2), ("LOG2_E", 1 / mp.ln2), ("LOG10_E", 1 / mp.ln10)]:
        constant(name, value)
    for name, value in [
        ("ROOT_HALF", mp.sqrt(0.5)),
        ("ROOT_PI", ROOT_PI),
        ("THIRD", 1 / mp.mpf(3)),
    ]:
        constant(name, value)
    constant("TWO_OVER_PI", 2 / mp.pi)
    constant("HALF_PI", mp.pi / 2)
    constant("HALF_PI_LOW", mp.pi / 2 - float(mp.pi / 2))
    print("// The first parts are short, so that their products with an exponent are exact.")
    split("LN2", +mp.ln2, 40)
    split("LOG10_2", mp.log10(2), 40)
    print("// And these with a number of quarter turns up to 2^20.")
    split("HALF_PI", mp.pi / 2, 33, "1234")
    print("// gelu_tanh is x / (1 + e^-u), with u = D_GELU_LINEAR * x + D_GELU_CUBIC * x^3.")
    split("GELU_LINEAR", mp.sqrt(8 / mp.pi), 26)
    split("GELU_CUBIC", mp.mpf("0.044715") * mp.sqrt(8 / mp.pi), 26)

    print("\n// 2/π, from the bit that is worth 2^53 down.")
    with mp.workprec(1400):
        digits = f"{int(mp.ldexp(2 / mp.pi, 1280 - 54)):0320x}"
    for row in range(10):
        words = [f"0x{digits[at : at + 8]}u" for at in range(32 * row, 32 * row + 32, 8)]
        print(f"const uvec4 TWO_OVER_PI_ROW{row} = uvec4({', '.join(words)});")


def exponentials() -> None:
    reach = SLACK * mp.ln2 / 2
    result = fit(
        lambda r: (mp.expm1(r) - r) / r**2, -reach, reach, range(11), lambda r: r**2 / mp.expm1(r)
    )
    print(f"\n// e^r is 1 + r + z * (even + r * odd), given z = r^2. Error {result.error:.1e}.")
    horner("exp_even_series", "z", result.numerator[::2])
    horner("exp_odd_series", "z", result.numerator[1::2])

    top = SLACK * (mp.sqrt(2) - 1) / (mp.sqrt(2) + 1)
    odd_series("atanh", mp.atanh, top, 7)
    result = fit(
        lambda z: (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 3) / z**2,
        0,
        top**2,
        range(8),
        lambda z: z**2,
    )
    report("long_atanh_series", "z", "(atanh(s) - s - s^3 / 3) / s^5, given z = s^2.", result)


def circular() -> None:
    reach = SLACK * mp.pi / 4
    odd_series("sin", mp.sin, reach, 6)

    def cosine(z: Any) -> Any:
        return mp.cos(mp.sqrt(z))

    result = fit(lambda z: (cosine(z) - 1) / z, 0, reach**2, range(7), lambda z: z / cosine(z))
    report("cos_series", "z", "(cos(r) - 1) / r^2, given z = r^2.", result)

    def r_cot(z: Any) -> Any:
        return mp.sqrt(z) * mp.cot(mp.sqrt(z))

    result = fit(lambda z: (1 - r_cot(z)) / z, 0, reach**2, range(9), lambda z: z / r_cot(z))
    report("cot_series", "z", "(1 / r - cot(r)) / r, given z = r^2.", result)
    odd_series("asin", mp.asin, mp.mpf(0.5), 12)
    odd_series("atan", mp.atan, mp.mpf(1), 20)


def erfc_divisor(a: Any) -> Any:
    return mp.exp(-a * a) / mp.erfc(a)


@cache
def central_ratio(w: Any) -> Any:
    """Compute erfinv(x) / x, given w = -ln(1 - x²)."""
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


@cache
def tail(s: Any) -> Any:
    """Compute erfcinv(y), given s = sqrt(-ln y), by Newton's method on ln erfc."""
    a = s
    for _ in range(8):
        a += (mp.log(mp.erfc(a)) + s * s) * ROOT_PI / 2 / erfc_divisor(a)
    return a


def gaussian() -> None:
    def ratio(z: Any) -> Any:
        return mp.erf(mp.sqrt(z)) / mp.sqrt(z)

    result = fit(lambda z: ratio(z) - 1, 0, 1, range(12), lambda z: 1 / ratio(z))
    report("erf_series", "z", "erf(a) / a - 1 up to 1, given z = a^2.", result)

    result = fit(
        lambda a: ROOT_PI - (erfc_divisor(a) - 1) / a,
        0,
        mp.mpf("27.5"),
        range(10),
        lambda a: a / erfc_divisor(a),
        range(1, 11),
    )
    report("erfc_bend", "a", "√π - (e^-a^2 / erfc(a) - 1) / a, as a quotient.", result)

    widest = -mp.log(TAIL_STARTS * (2 - TAIL_STARTS))
    result = fit(
        lambda w: central_ratio(w) - 1, 0, widest, range(17), lambda w: 1 / central_ratio(w)
    )
    report("erfinv_series", "w", "erfinv(x) / x - 1, given w = -ln(1 - x^2).", result)

    start = mp.sqrt(-mp.log(TAIL_STARTS))
    result = fit(
        lambda s: s - tail(s), start, mp.mpf("27.3"), range(12), lambda s: 1 / tail(s), range(1, 12)
    )
    report("erfcinv_gap", "s", "s - erfcinv(y), given s = sqrt(-ln y), as a quotient.", result)


def main() -> None:
    print(HEADING)
    constants()
    exponentials()
    circular()
    gaussian()


if __name__ == "__main__":
    main()
