// float64 hyperbolic functions and their inverses.

#include "lib/double_exponential.glsl"
#include "lib/double_logarithm.glsl"

// (e^a + parity * e^-a) / 2 for a >= 0, from the series at r and -r. Nothing cancels or divides.
D exponential_pair(D a, double parity) {
    I n;
    D r = reduce_by_ln2(at_most(a, D(711.0lf)), n);
    D weight = parity * double_power_of_two(-2 * min(n, I(32)));
    D sum = opaque(1.0 + weight) + opaque(expm1_reduced(r) + weight * expm1_reduced(negated(r)));
    return scaled(sum, n - 1);
}

D op_sinh_float64(D x) { return odd_or_tiny(x, exponential_pair(magnitude(x), -1.0lf)); }

D op_cosh_float64(D x) { return exponential_pair(magnitude(x), 1.0lf); }

// h / (1 - h) for h = (1 - e^-2|x|) / 2, arranged so that the quotient is the smaller part.
D op_tanh_float64(D x) {
    D h = rise_towards(0.5lf, 2.0 * at_most(magnitude(x), D(20.0lf)));
    return odd_or_tiny(x, h + quick_divide(h * h, opaque(1.0 - h)));
}

// ln(1 + excess). From 2^56 on, where excess's squares may have left the range, it is ln(2a).
D inverse_hyperbolic(D a, D excess) {
    B small = is_below(a, 56);
    D y = finite_log1p(select(small, excess, a)) + select(small, D(0.0), D(D_LN2));
    return select(is_finite(a), y, a);
}

D op_asinh_float64(D x) {
    D a = magnitude(x);
    D excess = a + quick_divide(a * a, opaque(1.0 + quick_sqrt(opaque(1.0 + a * a))));
    return odd_or_tiny(x, inverse_hyperbolic(a, excess));
}

D op_acosh_float64(D x) {
    D t = opaque(x - 1.0);
    D excess = t + quick_sqrt(opaque(opaque(t * t) + 2.0 * t));
    return select(lt(x, D(1.0)), D_NAN, inverse_hyperbolic(x, excess));
}

// ln((1 + a) / (1 - a)) / 2, with the quotient as the smaller part while a is small.
D op_atanh_float64(D x) {
    D a = magnitude(x);
    D y = 0.5 * finite_log1p(2.0 * (a + quick_divide(a * a, opaque(1.0 - a))));
    return odd_or_tiny(x, select(is_below(a, 0), y, select(eq(a, D(1.0)), D_INF, D_NAN)));
}
