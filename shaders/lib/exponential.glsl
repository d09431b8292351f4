// e^x as 2^n * (1 + p): n is the whole number nearest x / ln 2, and p a polynomial in what is
// left. tools/fit_exponential.py prints the coefficients and the split constants.

#include "lib/quotient.glsl"

const float LN2 = 0.6931472;
const float LOG2_E = 1.442695;
// Twelve bits of ln 2, so that its product with n is exact, and the rest.
const float LN2_HIGH = 0.693115234375;
const float LN2_LOW = 3.1946183e-05;

// The lesser of x and a positive limit, in one instruction. A NaN with no sign gives the limit.
T at_most(T x, float limit) {
    return intBitsToFloat(min(floatBitsToInt(x), I(floatBitsToInt(limit))));
}

// x * 2^n for a normal x, where the result is normal or overflows by less than a factor of two.
T scale_or_overflow(T x, I n) {
    return intBitsToFloat(min(floatBitsToInt(add_to_exponent(x, n)), I(INF_BITS)));
}

// e^r - 1, for |r| up to ln(2) / 2.
T expm1_reduced(T r) {
    T p = 0.001387032 * r + 0.008366256;
    p = p * r + 0.04166744;
    p = p * r + 0.16666546;
    p = p * r + 0.49999997;
    return opaque(r + r * r * p);
}

// 2^r, for |r| up to 1/2. Two ULP, where expm1_reduced gives one.
T exp2_reduced(T r) {
    T p = 0.0013269274 * r + 0.009671301;
    p = p * r + 0.055507116;
    p = p * r + 0.24022247;
    p = p * r + 0.693147;
    return p * r + 1.0;
}

// x - n ln 2. Either way of rounding a tie will do.
T reduce_by_ln2(T x, out I n) {
    T steps = roundEven(x * LOG2_E);
    n = I(steps);
    return opaque(x - steps * LN2_HIGH) - steps * LN2_LOW;
}

// e^(high + low) / 2^n, for an argument that needs more bits than one float has.
T exp_significand(T high, T low, out I n) {
    T steps = roundEven((high + low) * LOG2_E);
    n = I(steps);
    return 1.0 + expm1_reduced(opaque(high - steps * LN2_HIGH) + opaque(low - steps * LN2_LOW));
}

// e^x for anything but NaN.
T accurate_exp(T x) {
    I n;
    T significand = 1.0 + expm1_reduced(reduce_by_ln2(max(at_most(x, 88.8), -105.0), n));
    return from_unbounded_bits(floatBitsToInt(significand) + (n << 23));
}

// top * (1 - e^-x), for x from 0 to 80 and a power of two `top`. The error of n ln 2 shrinks with
// 2^-n faster than it grows with n, so one float of ln 2 is enough.
T rise_towards(float top, T x) {
    T steps = roundEven(x * -LOG2_E);
    T scale = add_to_exponent(T(top), I(steps));
    return opaque(top - scale) - scale * expm1_reduced(steps * -LN2 - x);
}
