// Logarithms. x is 2^e * (1 + f) with 1 + f between sqrt(1/2) and sqrt(2), and ln(1 + f) is
// 2 atanh(s) for s = f / (2 + f). tools/fit_exponential.py prints the coefficients.

#include "lib/exact.glsl"
#include "lib/exponential.glsl"
#include "lib/order.glsl"
#include "lib/quotient.glsl"
#include "lib/rough.glsl"

const int SQRT_HALF_BITS = 0x3f3504f3;
const float TWO_LOG2_E_HIGH = 2.8857421875;

// The e of the number that has these unbounded bits, as subnormal.glsl defines them.
I nearest_exponent(I bits) { return (bits - SQRT_HALF_BITS) >> 23; }

// That number over 2^e, where the result is normal.
T without_exponent(I bits, I e) { return intBitsToFloat(bits - (e << 23)); }

// ln(1 + f). It is f less a correction, so only a fifth of the division's error reaches it.
T log1p_reduced(T f) {
    T s = rough_divide(f, 2.0 + f);
    T z = s * s;
    T p = 0.2987093 * z + 0.3997758;
    p = p * z + 0.66666776;
    return f - s * (f - z * p);
}

// ln(x / 2^e), from the unbounded bits of x.
T log_significand(I bits, out T e) {
    I exponent = nearest_exponent(bits);
    e = T(exponent);
    return log1p_reduced(opaque(without_exponent(bits, exponent) - 1.0));
}

T log_from_bits(I bits) {
    T e;
    T rest = log_significand(bits, e);
    return e * LN2 + rest;
}

// ln(x), for a positive normal x.
T positive_log(T x) { return log_from_bits(floatBitsToInt(x)); }

// ln(1 + x), for a finite x above -1. The sum 1 + x only picks e: f comes from x itself.
T finite_log1p(T x) {
    I e = nearest_exponent(floatBitsToInt(1.0 + x));
    T f = opaque(without_exponent(floatBitsToInt(x), e) + opaque(power_of_two(-min(e, I(126))) - 1.0));
    return T(e) * LN2 + log1p_reduced(f);
}

// y where x is positive and finite, else the logarithm of x.
T with_log_limits(T x, T y) {
    T limit = select(is_truthy(x), select(sign_bit(x), NAN, x), negated(INF));
    return select(is_positive_finite(x), y, limit);
}

// log2(x) to 29 bits, from its unbounded bits: the top twelve are returned, the rest left in `low`.
T log2_extended(I bits, out T low) {
    I e = nearest_exponent(bits);
    T m = without_exponent(bits, e);
    T f = opaque(m - 1.0);
    T reciprocal = rough_divide(T(1.0), m + 1.0);
    T s_high = high_half(f * reciprocal);
    // f - s_high * (m + 1), in steps that are all exact.
    T m_high = high_half(m);
    T residual = opaque(opaque(f - s_high) - s_high * m_high) - s_high * opaque(m - m_high);
    T s_low = residual * reciprocal;

    T s = s_high + s_low;
    T z = s * s;
    T p = 0.43173727 * z + 0.5767144;
    p = p * z + 0.96179885;
    p = p * z - 0.00035210772;
    T lead = opaque(TWO_LOG2_E_HIGH * s_high);
    T rest = TWO_LOG2_E_HIGH * s_low + s * p;
    T high = high_half(T(e) + lead + rest);
    low = opaque(opaque(T(e) - high) + lead) + rest;
    return high;
}
