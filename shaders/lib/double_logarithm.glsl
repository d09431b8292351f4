// Logarithms in float64. x is 2^e * (1 + f) with 1 + f between sqrt(1/2) and sqrt(2), and
// ln(1 + f) is 2 atanh(s) for s = f / (2 + f).

#include "lib/double_quotient.glsl"
#include "lib/double_tables.glsl"

const int DOUBLE_SQRT_HALF_BITS = 0x3fe6a09f;  // in the high word

// The e of a positive normal x.
I nearest_exponent(D x) { return (high_word(x) - DOUBLE_SQRT_HALF_BITS) >> 20; }

// The 1 + f and the e of |x|.
D centred_significand(D x, out D e) {
    I exponent;
    D significand = significand_of(x, exponent);
    I halved = nearest_exponent(significand);
    e = D(exponent + halved);
    return add_to_exponent(significand, -halved);
}

// ln(1 + f). It is f less a correction, so only a fifth of the division's error reaches it.
D log1p_reduced(D f) {
    D s = quick_divide(f, opaque(2.0 + f));
    D z = s * s;
    return opaque(f - opaque(s * (f - 2.0 * z * atanh_series(z))));
}

// ln(|x| / 2^e).
D log_significand(D x, out D e) { return log1p_reduced(opaque(centred_significand(x, e) - 1.0)); }

D plus_ln2_times(D e, D rest) { return opaque(e * D_LN2_HIGH + opaque(e * D_LN2_LOW + rest)); }

// ln(x), for a positive finite x.
D positive_log(D x) {
    D e;
    D rest = log_significand(x, e);
    return plus_ln2_times(e, rest);
}

// ln(1 + x), for a finite x above -1. The sum 1 + x only picks e: f comes from x itself.
D finite_log1p(D x) {
    I e = nearest_exponent(1.0 + x);
    D f = opaque(add_to_exponent(x, -e) + opaque(double_power_of_two(-min(e, I(60))) - 1.0));
    return plus_ln2_times(D(e), log1p_reduced(f));
}

// y where x is positive and finite, else the logarithm of x.
D with_log_limits(D x, D y) {
    return select(is_truthy(x), select(sign_bit(x), D_NAN, select(is_finite(x), y, x)), negated(D_INF));
}

// ln |x| to 64 bits: the top 26 are returned, and the rest left in `low`.
D log_extended(D x, out D low) {
    D e;
    D m = centred_significand(x, e);
    D f = opaque(m - 1.0), m_high = high_half(m);
    D sum = opaque(m + 1.0), inverse = near_inverse(sum);
    inverse += inverse * opaque(1.0 - sum * inverse);
    D s_high = high_third(f * inverse);
    // f - s_high * (m + 1), in steps that are all exact.
    D residual = opaque(opaque(f - s_high) - s_high * m_high) - s_high * opaque(m - m_high);
    D s_low = opaque(opaque(residual) * inverse);

    // The series' second term, s^3 / 3, is too large to round, and is held in two parts too.
    D s = opaque(s_high + s_low);
    D z = s * s, cube = opaque(s_high * s_high * s_high);
    D third = high_half(cube * D_THIRD);
    D cube_low = opaque(cube - 3.0 * third) + s_low * (z + s_high * (s + s_high));
    D rest = opaque(s_low + cube_low * D_THIRD + s * z * z * long_atanh_series(z));
    rest = opaque(2.0 * rest + e * D_LN2_LOW);

    D whole = opaque(e * D_LN2_HIGH);
    D high = high_half(whole + 2.0 * (s_high + third) + rest);
    low = opaque(opaque(opaque(opaque(whole - high) + 2.0 * s_high) + 2.0 * third) + rest);
    return high;
}
