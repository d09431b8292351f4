// Complex ops. This file is included once for each type V, C64 or C128, whose parts are of type P.

#if DOUBLES
#include "ops/double_exponential.glsl"
#include "ops/double_hyperbolic.glsl"
#include "ops/double_roots.glsl"
#include "ops/double_trigonometric.glsl"

B counts_as_zero(D x) { return invert(is_truthy(x)); }
D rounded_part(D x) { return op_round_float64(x); }
D hypotenuse(D a, D b) { return op_hypot_float64(a, b); }
D times_ln2(D x) { return x * D_LN2; }
D to_base_two(D x) { return x * D_LOG2_E; }
D to_base_ten(D x) { return x * D_LOG10_E; }
D times_half_pi(D x) { return x * D_HALF_PI; }
D real_log(D x) { return op_log_float64(x); }
D real_expm1(D x) { return op_expm1_float64(x); }
D real_asinh(D x) { return op_asinh_float64(x); }
D argument(V z) { return opaque(select(is_nan(z), D_NAN, op_atan2_float64(z.im, z.re))); }

D real_quotient(D a, D b) {
    B unknown = either(is_indeterminate(a, b), either(is_nan(a), is_nan(b)));
    return opaque(select(unknown, D_NAN, times_sign_of(times_sign_of(close_ratio(a, b), a), b)));
}

// The square root of anything but a negative or subnormal x.
D real_root(D x) {
    I n = (exponent_field(x) - 1023) >> 1;
    D root = add_to_exponent(quick_sqrt(add_to_exponent(x, -2 * n)), n);
    return select(both(is_truthy(x), is_finite(x)), root, x);
}

// 1 if x is near overflow, -1 if it is near underflow, and else 0.
I extremity(D x) { return I(invert(is_below(x, 1020))) - I(is_below(x, -900)); }

// Twice the square root of the largest number, or with `sign` -1 its inverse. `like` only picks the type.
D past_root(D like, int sign) { return double_power_of_two(I(513 * sign)); }

// Beyond this, e^x times any normal sine overflows, and e^-x underflows.
D limited_exponent(D x) { return clamped(x, -1500.0lf, 1500.0lf); }

D times_power_of_two(D x, I n) {
    I exponent;
    D significand = significand_of(x, exponent);
    return select(is_nan(x), x, with_sign_of(scaled(significand, exponent + n), x));
}
#else
#include "ops/division.glsl"
#include "ops/exponential.glsl"
#include "ops/hyperbolic.glsl"
#include "ops/roots.glsl"
#include "ops/rounding.glsl"
#include "ops/trigonometric.glsl"

T rounded_part(T x) { return select(is_finite(x), op_round_float(x), x); }
T hypotenuse(T a, T b) { return opaque(op_hypot(a, b)); }
T times_ln2(T x) { return x * LN2; }
T to_base_two(T x) { return x * LOG2_E; }
T to_base_ten(T x) { return x * LOG10_E; }
T times_half_pi(T x) { return x * HALF_PI; }
T real_log(T x) { return op_log(x); }
T real_expm1(T x) { return op_expm1(x); }
T real_asinh(T x) { return op_asinh(x); }
T argument(V z) { return opaque(select(is_nan(z), NAN, op_atan2(z.im, z.re))); }

T real_quotient(T a, T b) {
    return opaque(select(either(is_nan(a), is_nan(b)), NAN, accurate_divide(a, b)));
}

T real_root(T x) { return select(is_nan(x), x, accurate_sqrt(x)); }

// The limits are 2^124 and 2^-80.
I extremity(T x) {
    return I(ge(magnitude_bits(x), I(0x7d800000))) - I(lt(magnitude_bits(x), I(0x17800000)));
}

T past_root(T like, int sign) { return power_of_two(I(65 * sign)); }

T limited_exponent(T x) { return clamp(x, -200.0, 200.0); }

T times_power_of_two(T x, I n) {
    I bits = unbounded_bits(magnitude_bits(x));
    T size = from_unbounded_bits((clamp((bits >> 23) + n, -30, 255) << 23) | (bits & FRACTION_MASK));
    return opaque(select(is_positive_finite(magnitude(x)), with_sign_of(size, x), x));
}
#endif

B equal_parts(P a, P b) { return both(is_equal(a, b), invert(is_nan(a))); }

V op_add_complex(V a, V b) { return V(a.re + b.re, a.im + b.im); }
V op_subtract_complex(V a, V b) { return V(a.re - distinct(b.re), a.im - distinct(b.im)); }
V op_negative_complex(V z) { return V(negated(z.re), negated(z.im)); }
V op_conj_complex(V z) { return V(z.re, negated(z.im)); }
V op_round_complex(V z) { return V(rounded_part(z.re), rounded_part(z.im)); }

V times_real(V z, P factor) { return opaque(V(z.re * factor, z.im * factor)); }

V plain_product(V a, V b) {
    P re = opaque(a.re * b.re) - opaque(a.im * b.im);
    return opaque(V(re, opaque(a.re * b.im) + opaque(a.im * b.re)));
}

// Products that overflow would make a part NaN, or infinite where it fits. Such a part is computed
// again from smaller factors.
V op_multiply_complex(V a, V b) {
    V y = plain_product(a, b);
    if (all_lanes(both(is_finite(y.re), is_finite(y.im)))) return y;
    V small = plain_product(times_real(a, past_root(a.re, -1)), times_real(b, past_root(a.re, -1)));
    V again = times_real(times_real(small, past_root(a.re, 1)), past_root(a.re, 1));
    P re = select(both(is_finite(small.re), invert(is_finite(y.re))), again.re, y.re);
    return V(re, select(both(is_finite(small.im), invert(is_finite(y.im))), again.im, y.im));
}

V op_square_complex(V z) { return opaque(op_multiply_complex(z, z)); }

P op_real_complex(V z) { return z.re; }
P op_imag_complex(V z) { return z.im; }
P op_abs_complex(V z) { return hypotenuse(z.re, z.im); }

B op_equal_complex(V a, V b) { return both(equal_parts(a.re, b.re), equal_parts(a.im, b.im)); }
B op_not_equal_complex(V a, V b) { return invert(op_equal_complex(a, b)); }
B op_isnan_complex(V z) { return is_nan(z); }
B op_isinf_complex(V z) { return either(is_inf(z.re), is_inf(z.im)); }
B op_isfinite_complex(V z) { return both(is_finite(z.re), is_finite(z.im)); }

B is_truthy(V z) { return either(is_truthy(z.re), is_truthy(z.im)); }
B counts_as_zero(V z) { return both(counts_as_zero(z.re), counts_as_zero(z.im)); }

B op_logical_and_complex(V a, V b) { return both(is_truthy(a), is_truthy(b)); }
B op_logical_or_complex(V a, V b) { return either(is_truthy(a), is_truthy(b)); }
B op_logical_xor_complex(V a, V b) { return ne(is_truthy(a), is_truthy(b)); }
B op_logical_not_complex(V z) { return invert(is_truthy(z)); }

// An even n for which z * 2^n leaves room to add its parts, and keeps their digits.
I safe_exponent(V z) {
    I most = max(extremity(z.re), extremity(z.im));
    return select(lt(most, I(0)), I(60), -2 * most);
}

V times_power_of_two(V z, I n) { return V(times_power_of_two(z.re, n), times_power_of_two(z.im, n)); }

// Smith's method: both are first divided by b's larger part, so no square can leave the range.
V op_divide_complex(V numerator, V denominator) {
    I up = safe_exponent(numerator), down = safe_exponent(denominator);
    V a = times_real(numerator, P(power_of_two(up))), b = times_real(denominator, P(power_of_two(down)));
    B steep = lt(magnitude(b.re), magnitude(b.im));
    P larger = select(steep, b.im, b.re), smaller = select(steep, b.re, b.im);
    P ratio = real_quotient(smaller, larger);
    V part = times_real(a, ratio);
    V top = select(steep, V(part.re + a.im, part.im - a.re), V(a.re + part.im, a.im - part.re));
    top = opaque(select(counts_as_zero(b), a, top));
    P divisor = opaque(select(counts_as_zero(b), P(0.0), larger + opaque(smaller * ratio)));
    V quotient = V(real_quotient(top.re, divisor), real_quotient(top.im, divisor));
    return times_real(quotient, P(power_of_two(down - up)));
}

V op_reciprocal_complex(V z) { return op_divide_complex(opaque(V(P(1.0), P(0.0))), z); }

// Beside one infinite part, the other counts for nothing.
V op_sign_complex(V z) {
    V w = times_power_of_two(z, safe_exponent(z));
    P size = hypotenuse(w.re, w.im);
    V unit = V(real_quotient(w.re, size), real_quotient(w.im, size));
    unit = select(is_inf(z.re), V(with_sign_of(P(1.0), z.re), P(0.0)), unit);
    unit = select(is_inf(z.im), V(P(0.0), with_sign_of(P(1.0), z.im)), unit);
    unit = select(is_truthy(z), unit, V(P(0.0), P(0.0)));
    return select(either(is_nan(z), both(is_inf(z.re), is_inf(z.im))), V(P(NAN), P(NAN)), unit);
}

// The larger part of the root comes from a sum that cannot cancel, and the other from it.
V op_sqrt_complex(V z) {
    I n = safe_exponent(z);
    V w = times_power_of_two(z, n);
    P mean = opaque(0.5 * (magnitude(w.re) + hypotenuse(w.re, w.im)));
    P larger = opaque(real_root(mean) * P(power_of_two(-n >> 1)));
    P smaller = real_quotient(magnitude(w.im), opaque(larger * P(power_of_two(n + 1))));
    smaller = select(is_truthy(z), smaller, P(0.0));
    V root = select(sign_bit(z.re), V(smaller, larger), V(larger, smaller));
    return select(is_inf(z.im), V(P(INF), z.im), V(root.re, with_sign_of(root.im, z.im)));
}

// ln |z|. Near the unit circle it cancels, so there it comes from the exact |z|^2 - 1.
P log_magnitude(V z) {
    I n = safe_exponent(z);
    V w = times_power_of_two(z, n);
    P size = hypotenuse(w.re, w.im);
    P far = with_log_limits(size, opaque(positive_log(size)) - times_ln2(P(n)));

    P x = greater_of(magnitude(z.re), magnitude(z.im)), y = lesser_of(magnitude(z.re), magnitude(z.im));
    P x_low, y_low, low, lowest;
    P x_square = exact_product(x, x, x_low), y_square = exact_product(y, y, y_low);
    B x_leads = gt(magnitude(x_low), magnitude(y_low));
    low = ordered_sum(select(x_leads, x_low, y_low), select(x_leads, y_low, x_low), lowest);
    P excess = opaque(opaque(opaque(opaque(x_square - 1.0) + y_square) + low) + lowest);
    B is_near = both(is_finite(size), both(gt(x, P(0.5)), lt(x, P(2.0))));
    return opaque(select(is_near, 0.5 * finite_log1p(excess), select(is_nan(size), size, far)));
}

V op_log_complex(V z) { return V(log_magnitude(z), argument(z)); }
V op_log2_complex(V z) { return V(to_base_two(log_magnitude(z)), to_base_two(argument(z))); }
V op_log10_complex(V z) { return V(to_base_ten(log_magnitude(z)), to_base_ten(argument(z))); }

// cos y + i sin y, with one reduction of the angle.
V on_unit_circle(P y) {
    I quarters;
    P r = reduce_angle(y, quarters);
    V turn = V(shifted_sine(r, quarters + 1), times_sign_of(shifted_sine(r, quarters), y));
    return opaque(select(is_finite(y), turn, V(P(NAN), P(NAN))));
}

// size * turn * rest. A zero wins over NaN and infinity, as the standard's special cases have it.
P growing_part(P size, P turn, P rest) {
    P zero = times_sign_of(with_sign_of(P(0.0), size), turn);
    return select(either(counts_as_zero(size), counts_as_zero(turn)), zero, opaque(size * turn) * rest);
}

// e^x may overflow where its product with a sine does not, or be subnormal, so its power of two
// comes last.
V exp_with_turn(V z, V turn) {
    I n;
    P size = opaque(2.0 + 2.0 * expm1_reduced(reduce_by_ln2(limited_exponent(z.re), n)));  // above 1
    V y = times_power_of_two(times_real(turn, size), n - 1);
    y = select(is_nan(z.re), V(z.re, select(is_truthy(z.im), z.re, z.im)), y);
    V limit = select(is_inf(z.re), select(sign_bit(z.re), V(P(0.0), P(0.0)), V(z.re, P(NAN))), turn);
    return select(is_finite(z.im), y, limit);
}

V op_exp_complex(V z) { return exp_with_turn(z, on_unit_circle(z.im)); }

// cosh x and sinh x, as a pair, each divided by `rest`. That keeps a large one from overflowing.
V hyperbolic_pair(P x, out P rest) {
    B is_large = gt(magnitude(x), P(80.0));
    P a = select(is_large, 0.5 * magnitude(x), magnitude(x));
    P odd = select(lt(a, P(1e-18)), x, with_sign_of(exponential_pair(a, -1.0), x));
    V pair = opaque(V(exponential_pair(a, 1.0), odd));
    rest = select(is_large, 2.0 * pair.re, P(1.0));
    return select(is_nan(x), V(x, x), pair);
}

// pair.re * cos y + i * pair.im * sin y, times `rest`.
V turned_pair(V z, V pair, P rest) {
    V turn = on_unit_circle(z.im);
    P re = select(both(is_inf(z.re), is_nan(turn.re)), pair.re, growing_part(pair.re, turn.re, rest));
    return V(re, growing_part(pair.im, turn.im, rest));
}

V op_cosh_complex(V z) {
    P rest;
    V pair = hyperbolic_pair(z.re, rest);
    return turned_pair(z, pair, rest);
}

V op_sinh_complex(V z) {
    P rest;
    V pair = hyperbolic_pair(z.re, rest);
    return turned_pair(z, V(pair.im, pair.re), rest);
}

// (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y). Past 20 only the second part changes.
V op_tanh_complex(V z) {
    B is_far = gt(magnitude(z.re), P(20.0));
    P rest, past = select(is_far, magnitude(z.re) - 20.0, P(0.0));
    V pair = hyperbolic_pair(select(is_far, with_sign_of(P(20.0), z.re), z.re), rest);
    V turn = on_unit_circle(z.im);
    P divisor = opaque(opaque(pair.im * pair.im) + opaque(turn.re * turn.re));
    P re = select(is_far, with_sign_of(P(1.0), z.re), real_quotient(opaque(pair.re * pair.im), divisor));
    P im = real_quotient(opaque(turn.re * turn.im), divisor) * opaque(accurate_exp(-2.0 * past));
    re = select(counts_as_zero(z.re), z.re, select(either(is_finite(z.im), is_inf(z.re)), re, P(NAN)));
    return V(re, select(either(is_inf(z.re), counts_as_zero(z.im)), with_sign_of(P(0.0), z.im), im));
}

V times_i(V z) { return V(negated(z.im), z.re); }
V over_i(V z) { return V(z.im, negated(z.re)); }

V op_cos_complex(V z) { return op_cosh_complex(times_i(z)); }
V op_sin_complex(V z) { return over_i(op_sinh_complex(times_i(z))); }
V op_tan_complex(V z) { return over_i(op_tanh_complex(times_i(z))); }

// z^n by squaring, for n from 1 to 127.
V whole_power(V z, I n) {
    V power = z;
    B started = ne(n & 1, I(0));
    for (int bit = 1; bit < 7; bit++) {  // which compilers unroll
        z = op_square_complex(z);
        B counts = ne(n & (1 << bit), I(0));
        power = select(counts, select(started, opaque(op_multiply_complex(power, z)), z), power);
        started = either(started, counts);
    }
    return power;
}

// e^(w ln z). As in NumPy, whole powers below 100 are multiplied out, which keeps small ones exact.
V op_pow_complex(V z, V w) {
    B is_whole = both(counts_as_zero(w.im), equal_parts(rounded_part(w.re), w.re));
    is_whole = both(is_whole, lt(magnitude(w.re), P(100.0)));
    V product = whole_power(z, I(select(is_whole, magnitude(w.re), P(0.0))));
    V power = op_exp_complex(opaque(op_multiply_complex(w, op_log_complex(z))));
    power = select(is_whole, select(sign_bit(w.re), op_reciprocal_complex(product), product), power);
    P at_zero = select(gt(w.re, P(0.0)), P(0.0), P(NAN));
    power = select(counts_as_zero(z), V(at_zero, at_zero), power);
    return select(counts_as_zero(w), V(P(1.0), P(0.0)), power);
}

// Whether z is so small that a function of slope 1 at zero gives z itself.
B is_tiny(V z) { return both(lt(magnitude(z.re), P(1e-17)), lt(magnitude(z.im), P(1e-17))); }

V without_negative_zero(V z) { return V(select(is_truthy(z.re), z.re, P(0.0)), z.im); }

// Whether z is so large that 1 is lost beside its square.
B is_huge(V z) {
    B is_far = either(gt(magnitude(z.re), P(1e9)), gt(magnitude(z.im), P(1e9)));
    return either(op_isinf_complex(z), both(is_far, invert(is_nan(z))));
}

// Near the imaginary axis the real part is (e^x - 1) cos y - (1 - cos y), so that no 1 cancels.
V op_expm1_complex(V z) {
    V turn = on_unit_circle(z.im), whole = exp_with_turn(z, turn);
    P drop = real_quotient(opaque(turn.im * turn.im), opaque(1.0 + turn.re));
    drop = opaque(select(gt(turn.re, P(0.0)), drop, 1.0 - turn.re));
    B is_near = both(is_finite(z.re), lt(magnitude(z.re), P(1.0)));
    P re = select(is_near, opaque(opaque(real_expm1(z.re)) * turn.re) - drop, whole.re - 1.0);
    return select(both(is_tiny(z), invert(is_nan(z))), without_negative_zero(z), V(re, whole.im));
}

V op_log1p_complex(V z) {
    V w = V(opaque(1.0 + z.re), z.im);
    P excess = opaque(opaque(z.re * opaque(2.0 + z.re)) + opaque(z.im * z.im));  // |w|^2 - 1
    B is_near = both(lt(magnitude(z.re), P(0.25)), lt(magnitude(z.im), P(0.5)));
    is_near = both(is_near, invert(is_nan(z)));
    V y = V(select(is_near, 0.5 * finite_log1p(excess), log_magnitude(w)), argument(w));
    return select(both(is_near, is_tiny(z)), without_negative_zero(z), y);
}

// Kahan's method, for z mirrored into the first quadrant: products of the roots of 1 - z and 1 + z
// do not cancel. It gives the size of the imaginary part of asin z and acos z. The argument of
// `of_sine` is the real part of asin z there, and that of `of_cosine` is half that of acos z itself.
P inverse_sine_parts(V z, out V of_sine, out V of_cosine) {
    P x = magnitude(z.re), y = magnitude(z.im);
    V below = opaque(op_sqrt_complex(V(opaque(1.0 - x), y)));
    V above = opaque(op_sqrt_complex(V(opaque(1.0 + x), y)));
    of_sine = V(opaque(opaque(below.re * above.re) + opaque(below.im * above.im)), x);
    of_sine = select(is_huge(z), V(y, x), of_sine);
    of_cosine = select(sign_bit(z.re), V(below.re, above.re), V(above.re, below.re));
    P size = real_asinh(opaque(opaque(below.re * above.im) + opaque(below.im * above.re)));
    size = select(is_nan(z), P(NAN), select(is_tiny(z), y, size));
    return select(is_huge(z), log_magnitude(z) + times_ln2(P(1.0)), size);
}

V op_asin_complex(V z) {
    V of_sine, of_cosine;
    P im = inverse_sine_parts(z, of_sine, of_cosine);
    P re = select(is_nan(z), P(NAN), select(is_tiny(z), z.re, argument(of_sine)));
    return V(with_sign_of(select(is_truthy(z.re), re, z.re), z.re), with_sign_of(im, z.im));
}

V op_acos_complex(V z) {
    V of_sine, of_cosine;
    P im = inverse_sine_parts(z, of_sine, of_cosine);
    P angle = argument(select(is_huge(z), V(z.re, magnitude(z.im)), of_cosine));
    P re = select(is_nan(z), P(NAN), select(is_huge(z), angle, 2.0 * angle));
    return V(select(is_truthy(z.re), re, times_half_pi(P(1.0))), negated(with_sign_of(im, z.im)));
}

V op_acosh_complex(V z) {
    V w = op_acos_complex(z);
    return V(magnitude(w.im), with_sign_of(w.re, z.im));
}

// ln((1 + z) / (1 - z)) / 2, for z mirrored into the first quadrant. Far out it is 1/z + i pi/2.
V op_atanh_complex(V z) {
    P x = magnitude(z.re), y = magnitude(z.im), gap = opaque(1.0 - x), y_square = opaque(y * y);
    P excess = real_quotient(opaque(4.0 * x), opaque(opaque(gap * gap) + y_square));
    B is_at_pole = is_tiny(V(gap, y));  // where those squares vanish
    P re = select(is_at_pole, 0.5 * (times_ln2(P(1.0)) - opaque(real_log(y))), 0.25 * finite_log1p(excess));
    P across = opaque(0.5 * opaque(opaque(gap * opaque(1.0 + x)) - y_square));
    V w = V(re, 0.5 * argument(V(across, y)));
    V inverse = opaque(op_reciprocal_complex(V(x, y)));
    inverse = select(op_isinf_complex(z), V(P(0.0), P(0.0)), inverse);
    w = select(is_nan(z), V(select(is_truthy(x), P(NAN), x), P(NAN)), select(is_tiny(z), z, w));
    w = select(is_huge(z), V(inverse.re, select(is_nan(y), y, times_half_pi(P(1.0)) + inverse.im)), w);
    return V(with_sign_of(w.re, z.re), with_sign_of(w.im, z.im));
}

V op_asinh_complex(V z) { return over_i(op_asin_complex(times_i(z))); }
V op_atan_complex(V z) { return over_i(op_atanh_complex(times_i(z))); }
