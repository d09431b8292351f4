// e^x in float64, as 2^n * e^r: n is the whole number nearest x / ln 2, and r what is left.

#include "lib/double_exact.glsl"
#include "lib/double_tables.glsl"

// e^r - 1 - r, for |r| up to ln(2) / 2. Calls at r and -r share both series.
D exp_bend(D r) {
    D z = r * r;
    return opaque(z * (exp_even_series(z) + r * exp_odd_series(z)));
}

D expm1_reduced(D r) { return opaque(r + exp_bend(r)); }

// x - n ln 2, for |x| up to 2^12.
D reduce_by_ln2(D x, out I n) {
    D steps = nearest_step(x * D_LOG2_E, n);
    return opaque(opaque(x - steps * D_LN2_HIGH) - steps * D_LN2_LOW);
}

// e^(high + low) / 2^n, for an argument that needs more bits than one double has. Before its last
// rounding the error is a fifth of an ULP, so a result that is a double comes out exactly.
D exp_significand(D high, D low, out I n) {
    D steps = nearest_step((high + low) * D_LOG2_E, n);
    D r_low, lead_low;
    D r = ordered_sum(opaque(high - steps * D_LN2_HIGH), opaque(low - steps * D_LN2_LOW), r_low);
    D lead = ordered_sum(D(1.0), r, lead_low);
    return opaque(lead + opaque(lead_low + r_low * lead + exp_bend(r)));
}

// e^x for anything but NaN.
D accurate_exp(D x) {
    I n;
    D significand = 1.0 + expm1_reduced(reduce_by_ln2(clamped(x, -750.0lf, 710.0lf), n));
    return scaled(significand, n);
}

// top * (1 - e^-x), for x from 0 to 700 and a power of two `top`. The error of n ln 2 shrinks with
// 2^-n faster than it grows with n, so one double of ln 2 is enough.
D rise_towards(double top, D x) {
    I n;
    D steps = nearest_step(x * -D_LOG2_E, n);
    D scale = add_to_exponent(D(top), n);
    return opaque(opaque(top - scale) - scale * expm1_reduced(opaque(steps * -D_LN2 - x)));
}
