// Exponentials and logarithms.

#include "lib/exact.glsl"
#include "lib/exponential.glsl"
#include "lib/logarithm.glsl"
#include "lib/order.glsl"
#include "lib/quotient.glsl"

const float LOG10_E = 0.4342945;
const float LOG10_2_HIGH = 0.301025390625;
const float LOG10_2_LOW = 4.605039e-06;

T op_exp(T x) { return accurate_exp(x); }

// 2^n * (p + (1 - 2^-n)), which is p itself near zero. Below -18 the result rounds to -1.
T op_expm1(T x) {
    I n;
    T p = expm1_reduced(reduce_by_ln2(max(at_most(x, 88.8), -18.0), n));
    T scaled = p + opaque(1.0 - power_of_two(-min(n, I(126))));
    return odd_or_tiny(x, scale_or_overflow(scaled, n));
}

T op_log(T x) { return with_log_limits(x, log_from_bits(unbounded_bits(floatBitsToInt(x)))); }

T op_log1p(T x) { return with_log_limits(opaque(1.0 + x), odd_or_tiny(x, finite_log1p(x))); }

T op_log2(T x) {
    T e;
    T rest = log_significand(unbounded_bits(floatBitsToInt(x)), e);
    return with_log_limits(x, e + rest * LOG2_E);
}

// Only the last sum rounds at the result's scale, so a power of ten gives a whole number.
T op_log10(T x) {
    T e;
    T rest = log_significand(unbounded_bits(floatBitsToInt(x)), e);
    return with_log_limits(x, e * LOG10_2_HIGH + opaque(e * LOG10_2_LOW + rest * LOG10_E));
}

// factor * ln(1 + e^-(|gap| + gap_low)). A NaN gap counts as infinite.
T softplus_excess(T gap, T gap_low, T factor) {
    // Past this gap the result underflows, even with the largest factor.
    const float far = 195.0;
    B near = lt(magnitude_bits(gap), floatBitsToInt(T(far)));
    T low = select(near, gap_low, T(0.0));
    I n;
    T significand = exp_significand(-at_most(magnitude(gap), far), -low, n);
    // ln(1 + t) is t below 2^-32. The rest of 2^n waits for the factor, which may be large.
    I early = max(n, I(-32)), late = n - early;
    T excess = opaque(finite_log1p(add_to_exponent(significand, early)) * factor);
    return opaque(excess * power_of_two(late >> 1)) * power_of_two(late - (late >> 1));
}

T op_logaddexp(T a, T b) {
    T larger = greater_of(a, b);
    // The gap's rounding only shows when the larger value is near zero, and then this finds it.
    T gap_low;
    T gap = ordered_sum(negated(lesser_of(a, b)), larger, gap_low);
    return larger + softplus_excess(gap, gap_low, T(1.0));
}
