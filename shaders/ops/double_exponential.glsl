// float64 exponentials, logarithms and powers.

#include "lib/double_exponential.glsl"
#include "lib/double_logarithm.glsl"
#include "ops/double_rounding.glsl"

D op_exp_float64(D x) { return accurate_exp(x); }

// 2^n * (p + (1 - 2^-n)), which is p itself near zero. Below -40 the result rounds to -1.
D op_expm1_float64(D x) {
    I n;
    D p = expm1_reduced(reduce_by_ln2(clamped(x, -40.0lf, 710.0lf), n));
    return odd_or_tiny(x, scaled(p + opaque(1.0 - double_power_of_two(-min(n, I(60)))), n));
}

D op_log_float64(D x) { return with_log_limits(x, positive_log(x)); }

D op_log1p_float64(D x) { return with_log_limits(opaque(1.0 + x), odd_or_tiny(x, finite_log1p(x))); }

D op_log2_float64(D x) {
    D e;
    D rest = log_significand(x, e);
    return with_log_limits(x, e + rest * D_LOG2_E);
}

// Only the last sum rounds at the result's scale, so a power of ten gives a whole number.
D op_log10_float64(D x) {
    D e;
    D rest = log_significand(x, e);
    return with_log_limits(x, e * D_LOG10_2_HIGH + opaque(e * D_LOG10_2_LOW + rest * D_LOG10_E));
}

// ln(1 + e^-(|gap| + gap_low)) / 2^late. A NaN gap counts as infinite.
D softplus_excess(D gap, D gap_low, out I late) {
    B near = is_below(gap, 10);
    I n;
    D significand = exp_significand(select(near, negated(magnitude(gap)), D(-1024.0)), select(near, negated(gap_low), D(0.0)), n);
    // ln(1 + t) is t below 2^-60. The rest of 2^n is left to the caller, who may divide first.
    I early = max(n, I(-60));
    late = n - early;
    return finite_log1p(add_to_exponent(significand, early));
}

D op_logaddexp_float64(D a, D b) {
    D larger = greater_of(a, b);
    // The gap's rounding only shows when the larger value is near zero, and then this finds it.
    D gap_low;
    D gap = ordered_sum(negated(lesser_of(a, b)), larger, gap_low);
    I late;
    D excess = softplus_excess(gap, gap_low, late);
    excess = scaled(excess, late);
    return select(is_truthy(larger), larger + excess, excess);
}

// |x|^y as e^(y ln |x|), for a finite y. It is exact wherever the result is a double.
D magnitude_power(D x, D y) {
    D log_low;
    D log_high = log_extended(x, log_low);
    D y_high = high_half(y);
    D high = opaque(y_high * log_high);
    D low = opaque(opaque(y - y_high) * log_high + y * log_low);
    I n;
    D significand = exp_significand(high, low, n);
    // The logarithm of zero or infinity is infinite, however small y is.
    B in_range = both(is_below(high, 10), both(is_truthy(x), is_finite(x)));
    return select(in_range, scaled(significand, n), select(signs_differ(y, log_high), D(0.0), D_INF));
}

D op_pow_float64(D x, D y) {
    // Beyond 2^64 every power is 0, 1 or infinite, and y is even.
    D bounded = select(is_below(y, 64), y, with_sign_of(D(18446744073709551616.0lf), y));
    B whole = invert(has_fraction(bounded));
    B odd = both(whole, has_fraction(0.5 * bounded));
    D power = times_sign_of(magnitude_power(x, bounded), select(odd, x, D(0.0)));
    B unreal = both(invert(whole), both(is_negative(x), is_finite(x)));
    power = select(either(unreal, either(is_nan(x), is_nan(y))), D_NAN, power);
    return select(both(is_truthy(y), invert(is_equal(x, D(1.0)))), power, D(1.0));
}
