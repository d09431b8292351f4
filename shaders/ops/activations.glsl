// Activation functions.

#include "lib/exact.glsl"
#include "lib/exponential.glsl"
#include "lib/order.glsl"
#include "lib/quotient.glsl"
#include "lib/rough.glsl"
#include "ops/exponential.glsl"

// 1 / (1 + e) or e / (1 + e), with e = e^-|x|, which cannot overflow.
T op_sigmoid(T x) {
    T e = accurate_exp(negated(magnitude(x)));
    T upper = rough_divide(T(1.0), 1.0 + e);
    // A Newton step removes the error of the division, and that of 1 + e.
    T correction = upper * (opaque(1.0 - upper) - upper * e);
    T numerator = select(sign_bit(x), e, T(1.0));
    return select(lt(x, T(-80.0)), e, numerator * opaque(upper + correction));  // e may be subnormal
}

// The negative tail magnifies the rounding of beta * x up to 87 times, so that is carried along.
T op_softplus(T x, T beta) {
    T low;
    T product = exact_product(x, beta, low);
    T excess = softplus_excess(product, times_sign_of(low, product), accurate_divide(T(1.0), beta));
    return select(sign_bit(product), excess, x + excess);
}

T op_elu(T x, T alpha) {
    T expm1 = with_sign_of(rise_towards(1.0, at_most(magnitude(x), 20.0)), x);
    return select(gt(floatBitsToInt(x), I(0)), x, alpha * expm1);
}

T op_hardswish(T x) {
    T ramp = x * opaque(opaque(x + 3.0) * (1.0 / 6.0));
    return select(ge(x, T(3.0)), x, select(le(x, T(-3.0)), negated(T(0.0)), ramp));
}

T op_relu_float(T x) { return intBitsToFloat(max(floatBitsToInt(x), I(0))); }
V op_relu_integer(V x) { return max(x, V(0)); }

T op_leaky_relu(T x, T slope) { return select(gt(floatBitsToInt(x), I(0)), x, slope * x); }

// Chooses by bits, since a compiler turns a choice between floats into min(), which may lose a zero's sign.
T op_clipped_relu(T x, T cap) {
    T capped = intBitsToFloat(min(floatBitsToInt(x), magnitude_bits(cap)));
    return select(lt(float_rank(x), float_rank(negated(T(0.0)))), T(0.0), capped);
}

T op_threshold_relu(T x, T threshold) { return select(is_at_most(x, threshold), T(0.0), x); }
