// float64 activation functions.

#include "ops/double_exponential.glsl"

// 1 / (1 + e) or e / (1 + e), with e = e^-|x|, which cannot overflow.
D op_sigmoid_float64(D x) {
    D e = accurate_exp(negated(magnitude(x)));
    D upper = near_inverse(1.0 + e);
    // A Newton step removes the error of the inverse, and that of 1 + e.
    upper = opaque(upper + upper * opaque(opaque(1.0 - upper) - upper * e));
    return select(sign_bit(x), select(is_below(e, -60), e, e * upper), upper);
}

// The negative tail magnifies the rounding of beta * x up to 745 times, so that is carried along.
D op_softplus_float64(D x, D beta) {
    D low;
    D product = exact_product(x, beta, low);
    I late, exponent;
    D excess = softplus_excess(product, times_sign_of(low, product), late);
    D divisor = with_sign_of(significand_of(beta, exponent), beta);
    excess = scaled(close_divide(excess, divisor), late - exponent);
    return select(sign_bit(product), excess, x + excess);
}

D op_elu_float64(D x, D alpha) {
    return select(is_positive(x), x, alpha * odd_or_tiny(x, rise_towards(1.0lf, at_most(magnitude(x), D(40.0lf)))));
}

D op_hardswish_float64(D x) {
    D ramp = x * opaque(opaque(x + 3.0) * (0.5 * D_THIRD));
    return select(ge(x, D(3.0)), x, select(le(x, D(-3.0)), negated(opaque(D(0.0))), ramp));
}

D op_relu_float64(D x) { return select(sign_bit(x), D(0.0), x); }
D op_leaky_relu_float64(D x, D slope) { return select(is_positive(x), x, slope * x); }

D op_clipped_relu_float64(D x, D cap) {
    return select(is_negative(x), D(0.0), select(is_shorter(cap, x), cap, x));
}

D op_threshold_relu_float64(D x, D threshold) { return select(is_less(threshold, x), x, D(0.0)); }
