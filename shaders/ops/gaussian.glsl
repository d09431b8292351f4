// The error functions, and GELU in its two forms.

#include "lib/exact.glsl"
#include "lib/exponential.glsl"
#include "lib/gaussian.glsl"
#include "lib/rough.glsl"

// gelu_tanh is x / (1 + e^-u), with u = GELU_LINEAR * x + GELU_CUBIC * x^3.
const float GELU_LINEAR_HIGH = 1.595703125;
const float GELU_LINEAR_LOW = 6.59966e-05;
const float GELU_CUBIC_HIGH = 0.07135009765625;
const float GELU_CUBIC_LOW = 4.7186163e-06;

T op_erf(T x) { return with_sign_of(positive_erf(magnitude(x)), x); }

// At the limit n is -127, for which power_of_two gives zero.
T op_erfc(T x) {
    T a = at_most(magnitude(x), 9.38);
    I n;
    T significand = bell_significand(a, 1.0, n);
    T tail = opaque(rough_divide(significand, erfc_divisor(a))) * power_of_two(n);
    return select(sign_bit(x), 2.0 - tail, tail);
}

T op_erfinv(T x) {
    T a = magnitude(x);
    return with_sign_of(inverse_erf(a, opaque(1.0 - a)), x);
}

T op_erfcinv(T y) {
    T x = opaque(1.0 - y);
    return with_sign_of(inverse_erf(magnitude(x), select(sign_bit(x), opaque(2.0 - y), y)), x);
}

// A GELU at x, given how far it is below max(x, 0), which is the same at x and -x.
// For a tiny x both are x / 2, and x - dip would be x itself once dip is flushed to zero.
T below_ramp(T x, T dip) { return select(lt(x, T(1e-30)), times_sign_of(dip, x), x - dip); }

// At the limit n is -127, as in erfc.
T op_gelu(T x) {
    T a = at_most(magnitude(x), 13.27);
    I n;
    T significand = bell_significand(a, 0.5, n);
    T dip = opaque(rough_divide(0.5 * a * significand, erfc_divisor(0.70710677 * a)));
    return below_ramp(x, dip * power_of_two(n));
}

// u at a >= 0, in two parts, since the negative tail magnifies its error up to 90 times.
T gelu_logit(T a, out T low) {
    T square_low;
    T square = split_square(a, square_low);
    T square_high = high_half(square);
    T lead = opaque(GELU_CUBIC_HIGH * square_high);
    T rest = GELU_CUBIC_HIGH * (opaque(square - square_high) + square_low);
    rest = opaque(rest + GELU_CUBIC_LOW * (a * a) + GELU_LINEAR_LOW);
    T slope_high = high_half(GELU_LINEAR_HIGH + lead);
    T slope_low = opaque(opaque(GELU_LINEAR_HIGH - slope_high) + lead) + rest;
    T a_high = high_half(a);
    low = opaque(opaque(a - a_high) * slope_high + a * slope_low);
    return opaque(a_high * slope_high);
}

// e^-u is held 2^16 times too large, since it turns subnormal before a * e^-u does. At the limit
// it is zero.
T op_gelu_tanh(T x) {
    const float shrink = 1.0 / 65536.0;
    T a = at_most(magnitude(x), 10.49);
    T low;
    T high = gelu_logit(a, low);
    I n;
    T significand = exp_significand(-high, -low, n);
    T enlarged = opaque(significand * power_of_two(n + 16));
    return below_ramp(x, opaque(rough_divide(a * enlarged, 1.0 + enlarged * shrink)) * shrink);
}
