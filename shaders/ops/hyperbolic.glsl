// Hyperbolic functions and their inverses.

#include "lib/exponential.glsl"
#include "lib/logarithm.glsl"
#include "lib/quotient.glsl"
#include "lib/rough.glsl"

// (e^a + parity * e^-a) / 2 for a >= 0, from the series at r and -r. Nothing cancels or divides.
T exponential_pair(T a, float parity) {
    I n;
    T r = reduce_by_ln2(at_most(a, 89.5), n);
    T weight = parity * power_of_two(-2 * min(n, I(32)));
    T sum = opaque(1.0 + weight) + opaque(expm1_reduced(r) + weight * expm1_reduced(-r));
    return scale_or_overflow(0.5 * sum, n);
}

T op_sinh(T x) { return with_sign_of(exponential_pair(magnitude(x), -1.0), x); }

T op_cosh(T x) { return exponential_pair(magnitude(x), 1.0); }

// h / (1 - h) for h = (1 - e^-2|x|) / 2, arranged so that the quotient is the smaller part.
T op_tanh(T x) {
    T h = rise_towards(0.5, 2.0 * at_most(magnitude(x), 10.0));
    return with_sign_of(h + rough_divide(h * h, 1.0 - h), x);
}

// ln(1 + excess). Past 2^26, where excess's squares may have overflowed, it is ln(2a).
T inverse_hyperbolic(T a, T excess) {
    B large = gt(a, T(67108864.0));
    T y = finite_log1p(select(large, a, excess)) + select(large, T(LN2), T(0.0));
    return select(is_inf(a), a, y);
}

T op_asinh(T x) {
    T a = magnitude(x);
    T excess = a + rough_divide(a * a, 1.0 + rough_sqrt(1.0 + a * a));
    return with_sign_of(inverse_hyperbolic(a, excess), x);
}

T op_acosh(T x) {
    T t = opaque(x - 1.0);
    T excess = t + accurate_sqrt(opaque(t * t) + 2.0 * t);
    return select(lt(x, T(1.0)), NAN, inverse_hyperbolic(x, excess));
}

// ln((1 + a) / (1 - a)) / 2, with the quotient as the smaller part while a is small.
T op_atanh(T x) {
    T a = magnitude(x);
    T y = 0.5 * finite_log1p(2.0 * (a + rough_divide(a * a, 1.0 - a)));
    return with_sign_of(select(lt(a, T(1.0)), y, select(eq(a, T(1.0)), INF, NAN)), x);
}
