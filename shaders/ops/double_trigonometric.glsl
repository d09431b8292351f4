// The float64 circular functions and their inverses.

#include "lib/double_angle.glsl"
#include "lib/double_quotient.glsl"

// sin(r + quarters * π/2), for |r| to π/4. Calls at one r share both series.
D shifted_sine(D r, I quarters) {
    D z = r * r;
    D y = select(eq(quarters & 1, I(0)), r + opaque(r * z * sin_series(z)), 1.0 + z * cos_series(z));
    return with_high_word(y, high_word(y) ^ ((quarters << 30) & SIGN_BIT));
}

D op_sin_float64(D x) {
    I quarters;
    D r = reduce_angle(x, quarters);
    return select(is_below(x, -60), x, times_sign_of(shifted_sine(r, quarters), x));
}

D op_cos_float64(D x) {
    I quarters;
    D r = reduce_angle(x, quarters);
    return shifted_sine(r, quarters + 1);
}

// With c = 1 - r cot(r), tan(r) is r + r c / (1 - c), and tan(r + π/2) is c / r - 1 / r.
D op_tan_float64(D x) {
    I quarters;
    D r = reduce_angle(x, quarters);
    B even = eq(quarters & 1, I(0));
    D c_over_r = opaque(r * cot_series(r * r));
    D c = opaque(r * c_over_r);
    D quotient = close_divide(select(even, r * c, D(-1.0)), select(even, opaque(1.0 - c), r));
    return select(is_below(x, -60), x, times_sign_of(select(even, r, c_over_r) + quotient, x));
}

// asin(a) for a from 0 to 1/2. Above that, where it is `steep`, acos(a) / 2. NaN past 1.
D folded_arcsine(D a, out B steep) {
    steep = gt(a, D(0.5));
    D z = select(steep, opaque(0.5 - 0.5 * a), a * a);
    D s = select(steep, quick_sqrt(z), a);
    return select(gt(a, D(1.0)), D_NAN, s + opaque(s * z * asin_series(z)));
}

// quarters * π/2 - angle, for 1 or 2 quarters.
D angle_short_of(double quarters, D angle) {
    return quarters * D_HALF_PI - opaque(opaque(angle) - quarters * D_HALF_PI_LOW);
}

D op_asin_float64(D x) {
    B steep;
    D angle = folded_arcsine(magnitude(x), steep);
    return odd_or_tiny(x, select(steep, angle_short_of(1.0lf, 2.0 * angle), angle));
}

D op_acos_float64(D x) {
    B steep;
    D angle = folded_arcsine(magnitude(x), steep);
    D near_an_end = select(sign_bit(x), angle_short_of(2.0lf, 2.0 * angle), 2.0 * angle);
    return select(steep, near_an_end, angle_short_of(1.0lf, with_sign_of(angle, x)));
}

// atan(t) for t from 0 to 1, or π/2 less that where the line is `steep`.
D folded_arctangent(D t, B steep) {
    D z = t * t;
    D angle = select(is_below(t, -60), t, t + opaque(t * z * atan_series(z)));
    return select(steep, angle_short_of(1.0lf, angle), angle);
}

D op_atan_float64(D x) {
    D a = magnitude(x);
    B steep = invert(is_below(a, 0));
    D t = select(steep, close_divide(D(1.0), at_most(a, D(1e30lf))), a);
    return with_sign_of(folded_arctangent(t, steep), x);
}

D op_atan2_float64(D y, D x) {
    B steep = is_shorter(x, y);
    D least = select(steep, x, y);
    D t = select(is_truthy(least), close_ratio(least, select(steep, y, x)), D(0.0));
    D angle = folded_arctangent(t, steep);
    return with_sign_of(select(sign_bit(x), angle_short_of(2.0lf, angle), angle), y);
}
