// The float64 error functions, and GELU in its two forms.

#include "lib/double_exponential.glsl"
#include "lib/double_logarithm.glsl"

// e^-a^2 / erfc(a), for a from 0 to 27.5. It is nearly a line, and the quotient only its bend.
D erfc_divisor(D a) {
    return opaque(1.0 + a * opaque(D_ROOT_PI - quick_divide(erfc_bend_top(a), erfc_bend_bottom(a))));
}

// a^2 as an exact product, which is returned, and a far smaller rest.
D split_square(D a, out D low) {
    D high = high_half(a);
    low = opaque(opaque(a - high) * (a + high));
    return opaque(high * high);
}

// e^(-rate * a^2) / 2^n, for a power of two `rate`. A rounded square would cost up to 512 ULP.
D bell_significand(D a, float rate, out I n) {
    D low;
    D high = split_square(a, low);
    return exp_significand(-rate * high, -rate * low, n);
}

// x * (1 + p). For a tiny x the product x * p alone could be flushed to zero.
D stretched(D x, D p) { return select(is_below(x, -900), x * opaque(1.0 + p), x + opaque(x * p)); }

D op_erf_float64(D x) {
    D a = at_most(magnitude(x), D(6.0lf));
    D z = opaque(a * a);
    I n;
    D significand = 1.0 + expm1_reduced(reduce_by_ln2(negated(z), n));
    D tail = quick_divide(add_to_exponent(significand, n), erfc_divisor(a));
    return with_sign_of(select(is_below(a, 0), stretched(a, erf_series(z)), 1.0 - tail), x);
}

D op_erfc_float64(D x) {
    D a = at_most(magnitude(x), D(27.4lf));
    I n;
    D significand = bell_significand(a, 1.0, n);
    D tail = scaled(close_divide(significand, erfc_divisor(a)), n);
    return select(sign_bit(x), 2.0 - tail, tail);
}

// The number whose erf is x and whose erfc is y, for x >= 0. The caller has the smaller exactly.
D inverse_erf(D x, D y) {
    B in_tail = is_below(y, -5);
    D w = negated(positive_log(select(in_tail, y, y + opaque(y * x))));
    D s = quick_sqrt(w);
    D tail = s - quick_divide(erfcinv_gap_top(s), erfcinv_gap_bottom(s));
    D a = select(in_tail, tail, stretched(x, erfinv_series(w)));
    return select(is_truthy(y), select(sign_bit(y), D_NAN, a), D_INF);
}

D op_erfinv_float64(D x) {
    D a = magnitude(x);
    return with_sign_of(inverse_erf(a, opaque(1.0 - a)), x);
}

D op_erfcinv_float64(D y) {
    D x = opaque(1.0 - y);
    return with_sign_of(inverse_erf(magnitude(x), select(sign_bit(x), opaque(2.0 - y), y)), x);
}

// A GELU at x, given that it is dip * 2^n below max(x, 0), which is the same at x and -x.
D below_ramp(D x, D dip, I n) {
    D gap = scaled(dip, n);
    return select(is_below(x, -60), 0.5 * x, select(sign_bit(x), negated(gap), x - gap));
}

D op_gelu_float64(D x) {
    D a = at_most(magnitude(x), D(38.8lf));
    I n;
    D significand = bell_significand(a, 0.5, n);
    return below_ramp(x, close_divide(opaque(a * significand), erfc_divisor(D_ROOT_HALF * a)), n - 1);
}

// u at a >= 0, in two parts, since the negative tail magnifies its error up to 750 times.
D gelu_logit(D a, out D low) {
    D square_low;
    D square = split_square(a, square_low);
    D square_high = high_half(square);
    D lead = opaque(D_GELU_CUBIC_HIGH * square_high);
    D rest = D_GELU_CUBIC_HIGH * (opaque(square - square_high) + square_low);
    rest = opaque(rest + D_GELU_CUBIC_LOW * (a * a) + D_GELU_LINEAR_LOW);
    D slope_high = high_half(D_GELU_LINEAR_HIGH + lead);
    D slope_low = opaque(opaque(D_GELU_LINEAR_HIGH - slope_high) + lead) + rest;
    D a_high = high_half(a);
    low = opaque(opaque(a - a_high) * slope_high + a * slope_low);
    return opaque(a_high * slope_high);
}

D op_gelu_tanh_float64(D x) {
    D a = at_most(magnitude(x), D(21.7lf));
    D low;
    D high = gelu_logit(a, low);
    I n;
    D significand = exp_significand(negated(high), negated(low), n);
    D divisor = opaque(1.0 + add_to_exponent(significand, max(n, -60)));
    return below_ramp(x, close_divide(opaque(a * significand), divisor), n);
}
