// float64 quotients and remainders.

#include "lib/double_quotient.glsl"

D op_divide_float64(D a, D b) { return accurate_divide(a, b); }
D op_reciprocal_float64(D x) { return accurate_divide(D(1.0), x); }

D op_floor_divide_float64(D a, D b) {
    I exponent;
    D excess;
    D size = significand_quotient(a, b, exponent, excess);
    // A quotient too small for a double still has a floor of -1, so it is kept normal.
    size = scaled(size, select(both(is_truthy(a), is_finite(b)), max(exponent, -60), exponent));
    D whole = whole_part(size);
    // Rounding may have moved the quotient onto a whole number. Past 2^53 it stands as it is.
    B is_whole = eq(whole, size), is_exact = either(eq(size, D(0.0)), ge(exponent, I(53)));
    B is_over = both(invert(is_exact), both(is_whole, gt(excess, D(0.0))));
    B is_under = either(invert(is_whole), both(invert(is_exact), lt(excess, D(0.0))));
    B negative = signs_differ(a, b);
    whole += select(select(negative, is_under, is_over), select(negative, D(1.0), D(-1.0)), D(0.0));
    return select(is_indeterminate(a, b), D_NAN, times_sign_of(with_sign_of(whole, a), b));
}

// The bits that one step of long division finds. An inverse 2 ULP off gets them to within one.
const int DOUBLE_BITS_A_STEP = 48;

// |a| modulo |b| by long division, or where `from_far_end` holds, |b| less that unless it is zero.
D remainder_size(D a, D b, B from_far_end) {
    I up, down;
    D rest = significand_of(a, up), divisor = significand_of(b, down);
    B defined = both(is_finite(a), is_truthy(b));
    I gap = select(defined, max(up - down, -60), I(0));
    D inverse = quick_divide(D(1.0), divisor);
    do {
        I shift = min(gap, DOUBLE_BITS_A_STEP), low_bits;
        D shifted = opaque(rest * double_power_of_two(shift));
        D digits = nearest_step(shifted * inverse, low_bits);
        D error;
        D product = exact_product(digits, divisor, error);
        rest = opaque(opaque(shifted - product) - error);
        gap -= shift;
    } while (any_lane(gt(gap, I(0))));
    // The rest is now within a divisor of zero, on either side.
    rest = select(from_far_end, negated(rest), rest);
    rest += select(lt(rest, D(0.0)), divisor, D(0.0));
    D size = select(both(is_truthy(a), gt(rest, D(0.0))), scaled(rest, down), D(0.0));
    size = select(either(from_far_end, invert(is_shorter(a, b))), size, a);
    return select(defined, size, D_NAN);
}

D op_fmod_float64(D a, D b) { return with_sign_of(remainder_size(a, b, B(false)), a); }
D op_remainder_float64(D a, D b) { return with_sign_of(remainder_size(a, b, signs_differ(a, b)), b); }
