// Rounding float64 to whole numbers, without the driver's functions, which some get wrong.

#include "lib/double_bits.glsl"

// The whole part of x, moved one away from zero where `outwards` holds.
D whole_or_next(D x, B outwards) {
    return with_sign_of(magnitude(whole_part(x)) + select(outwards, D(1.0), D(0.0)), x);
}

B has_fraction(D x) { return invert(is_equal(words_of(whole_part(x)), words_of(x))); }

D op_trunc_float64(D x) { return whole_part(x); }
D op_floor_float64(D x) { return whole_or_next(x, both(sign_bit(x), has_fraction(x))); }
D op_ceil_float64(D x) { return whole_or_next(x, both(invert(sign_bit(x)), has_fraction(x))); }

// No fraction fits beside 2^52, so the sum rounds it away.
D op_round_float64(D x) {
    const double shifter = 4503599627370496.0lf;
    return select(is_below(x, 52), with_sign_of(opaque(magnitude(x) + shifter) - shifter, x), x);
}

D op_round_half_away_float64(D x) {
    return whole_or_next(x, invert(is_below(x - whole_part(x), -1)));
}
