// Tests and changes float64 through its bits. These functions see subnormals, which a driver's
// arithmetic may take for zero, and many cards run them faster than one double instruction.

#include "lib/double.glsl"

const int DOUBLE_ONE_BITS = 0x3ff00000;  // in the high word
const int DOUBLE_FRACTION_MASK = 0x000fffff;
// The exponent given to infinity. Zero gets its negative. No product of two numbers comes near it.
const int ENDLESS_EXPONENT = 8192;

#define D_INF double_from_words(U(u_zero), U(DOUBLE_INF_BITS))
#define D_NAN double_from_words(U(u_zero), U(0x7ff80000u))

I high_word(D x) { return I(words_of(x).hi); }
D with_high_word(D x, I high) { return double_from_words(words_of(x).lo, U(high)); }
I exponent_field(D x) { return (high_word(x) >> 20) & 0x7ff; }

D times_sign_of(D x, D y) { return with_high_word(x, high_word(x) ^ (high_word(y) & SIGN_BIT)); }
D with_sign_of(D x, D y) { return times_sign_of(magnitude(x), y); }
B signs_differ(D a, D b) { return lt(high_word(a) ^ high_word(b), I(0)); }

// Whether x is not zero. With a literal 0, a compiler could make this a comparison of doubles.
B is_truthy(D x) { return ne(words_of(x).lo | magnitude_words(x).hi, U(u_zero)); }
B is_inf(D x) { return is_equal(magnitude_words(x), U64(U(0), U(DOUBLE_INF_BITS))); }
B is_positive(D x) { return both(invert(sign_bit(x)), is_truthy(x)); }
B is_negative(D x) { return both(sign_bit(x), is_truthy(x)); }

// Whether |x| is below 2^n. False for NaN.
B is_below(D x, int n) { return lt(high_word(x) & 0x7fffffff, I(DOUBLE_ONE_BITS + n * 0x100000)); }

// Comparisons for anything but NaN.
B is_shorter(D a, D b) { return is_less(magnitude_words(a), magnitude_words(b)); }
B are_zeros(D a, D b) { return invert(either(is_truthy(a), is_truthy(b))); }
B is_equal(D a, D b) { return either(is_equal(words_of(a), words_of(b)), are_zeros(a, b)); }
B is_less(D a, D b) { return both(is_less(float_rank(a), float_rank(b)), invert(are_zeros(a, b))); }

// 2^n, for n from -1022 to 1023.
D double_power_of_two(I n) { return double_from_words(U(0), U((n + 1023) << 20)); }

// x * 2^n, where both x and the result are normal.
D add_to_exponent(D x, I n) { return with_high_word(x, high_word(x) + (n << 20)); }

// |x| with the exponent field given.
D with_exponent_field(D x, I field) {
    return with_high_word(x, (high_word(x) & DOUBLE_FRACTION_MASK) | (field << 20));
}

// |x| / 2^exponent, from 1 up to 2. Zero and infinity give 1 and an endless exponent.
D significand_of(D x, out I exponent) {
    I field = exponent_field(x);
    // A subnormal has no leading 1. Taking that away shifts its other bits up.
    D fraction = with_exponent_field(x, I(1023)) - select(eq(field, I(0)), D(1.0), D(0.0));
    I shifted = exponent_field(fraction);
    exponent = select(eq(field, I(0x7ff)), I(ENDLESS_EXPONENT), max(field, 1) + shifted - 2046);
    exponent = select(eq(shifted, I(0)), I(-ENDLESS_EXPONENT), exponent);
    return with_exponent_field(fraction, I(1023));
}

// x * 2^n, for a normal x and any n. The result may be subnormal, zero or infinite.
D scaled(D x, I n) {
    I field = exponent_field(x) + n;
    B subnormal = lt(field, I(1));
    // A subnormal's bits are the fraction of 1 + x * 2^(n + 1022), which the sum rounds.
    D size = with_exponent_field(x, select(subnormal, max(field, -60) + 1022, field));
    size += select(subnormal, D(1.0), D(0.0));
    size = with_high_word(size, high_word(size) - select(subnormal, I(DOUBLE_ONE_BITS), I(0)));
    return times_sign_of(select(lt(field, I(0x7ff)), size, D_INF), x);
}

// x without its fraction.
D whole_part(D x) {
    I kept = exponent_field(x) - 1023;  // of the fraction's bits
    I high_mask = select(lt(kept, I(0)), I(SIGN_BIT), ~(I(DOUBLE_FRACTION_MASK) >> clamp(kept, 0, 20)));
    I low_mask = select(gt(kept, I(20)), I(SIGN_BIT) >> clamp(kept - 21, 0, 31), I(0));
    return double_from_words(words_of(x).lo & U(low_mask), U(high_word(x) & high_mask));
}

// The whole number nearest x, ties to even, for |x| below 2^51. `n` gets its low 32 bits.
D nearest_step(D x, out I n) {
    const double shifter = 6755399441055744.0lf;  // 1.5 * 2^52, beside which no fraction fits
    D shifted = opaque(x + shifter);
    n = I(words_of(shifted).lo);
    return opaque(shifted - shifter);
}

// x if it is too small for its square to matter, and else y with the sign of x. This serves the
// odd functions whose slope at zero is 1, and keeps their subnormals.
D odd_or_tiny(D x, D y) { return with_sign_of(select(is_below(x, -60), x, y), x); }
