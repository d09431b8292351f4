// Changes of dtype to and from float64. Out of range, it gives the integers that x86-64 gives.

#include "lib/double_quotient.glsl"
#include "ops/double_rounding.glsl"
#include "ops/long_casts.glsl"

D op_astype_float64_to_float64(D x) { return x; }
D op_astype_bool_to_float64(B x) { return select(x, D(1.0), D(0.0)); }
D op_astype_integer_to_float64(V x) { return D(x); }

// Both words convert exactly, and the sum rounds.
D long_to_double(I64 x) { return opaque(D(I(x.hi))) * 4294967296.0 + D(x.lo); }
D long_to_double(U64 x) { return opaque(D(x.hi)) * 4294967296.0 + D(x.lo); }
D op_astype_long_to_float64(V x) { return long_to_double(x); }

// The driver's conversion may flush a subnormal, whose bits count its steps of 2^-149.
D op_astype_float_to_float64(T x) {
    I bits = magnitude_bits(x);
    D size = select(lt(bits, I(0x00800000)), D(bits) * 1.401298464324817e-45lf, D(x));
    return with_high_word(size, high_word(size) | (floatBitsToInt(x) & SIGN_BIT));
}

B op_astype_float64_to_bool(D x) { return is_truthy(x); }

// The top `bits` bits of x's fraction, from 21 to 31, with the last set if any later one is.
I sticky_fraction(D x, int bits) {
    U64 words = words_of(x);
    U kept = ((words.hi & uint(DOUBLE_FRACTION_MASK)) << (bits - 20)) | (words.lo >> (52 - bits));
    return I(kept | U(ne(words.lo << (bits - 20), U(0))));
}

// The float32 whose size has these bits, with the sign of x, or NaN if x is.
T narrowed_as(D x, I bits) {
    return intBitsToFloat(select(is_nan(x), I(0x7fc00000), bits) | (high_word(x) & SIGN_BIT));
}

// Rounds by bits, since the driver's conversion may round either way and flush a subnormal result.
T op_astype_float64_to_float32(D x) {
    I field = exponent_field(x) - 896;
    I significand = sticky_fraction(x, 26) | (1 << 26);
    I dropped = clamp(4 - field, 3, 29);
    I rounded = (significand + (I(1) << (dropped - 1)) - 1 + ((significand >> dropped) & 1)) >> dropped;
    // The leading 1 adds to the exponent, as does a carry out of the fraction.
    return narrowed_as(x, select(lt(field, I(255)), (max(field - 1, 0) << 23) + rounded, I(INF_BITS)));
}

// The sticky bit keeps all that the rounding to float16, which follows, needs to know.
T op_astype_float64_to_float16(D x) {
    return narrowed_as(x, (clamp(exponent_field(x) - 896, 1, 254) << 23) | sticky_fraction(x, 23));
}

// The whole part of |x|, which must be below 2^64.
U64 long_from_magnitude(D x) {
    U64 words = words_of(x);
    U64 top = U64(words.lo << 11, (words.hi << 11) | (words.lo >> 21) | 0x80000000u);
    U64 whole = long_shift_right(top, U(1086 - exponent_field(x)) & 63u);
    return select(is_below(x, 0), U64(U(0), U(0)), whole);
}

U64 long_from_double(D x) {
    return select(is_below(x, 63), long_negate_where(sign_bit(x), long_from_magnitude(x)), LEAST_LONG);
}

I int_from_double(D x) { return select(is_below(x, 31), I(x), I(SIGN_BIT)); }

R op_astype_float64_to_integer(D x) { return R(int_from_double(x)); }
U op_astype_float64_to_uint32(D x) { return long_from_double(x).lo; }
I64 op_astype_float64_to_int64(D x) { return as_signed(long_from_double(x)); }

U64 op_astype_float64_to_uint64(D x) {
    U64 positive = select(is_below(x, 64), long_from_magnitude(x), U64(U(0), U(0)));
    return select(either(sign_bit(x), is_nan(x)), long_from_double(x), positive);
}

// The nearest integer of `bits` bits, ties to even, and 0 for NaN.
U64 nearest_long(D x, bool has_sign, int bits) {
    D whole = select(is_nan(x), D(0.0), op_round_float64(x));
    U64 size = select(is_below(whole, 64), long_from_magnitude(whole), U64(U(0xffffffffu), U(0xffffffffu)));
    return saturate_long(sign_bit(whole), size, has_sign, bits);
}

R op_convert_float64_to_integer(D x) { return R(nearest_long(x, RESULT_SIGNED != 0, RESULT_BITS).lo); }

R op_convert_float64_to_long(D x) {
    U64 y = nearest_long(x, RESULT_SIGNED != 0, 64);
    return R(y.lo, y.hi);
}

// The level before saturation. It is kept small enough that adding the zero point cannot wrap.
I quantized_level(D x, D scale, I zero_point) {
    I steps;
    nearest_step(clamped(opaque(accurate_divide(x, scale)), -32768.0lf, 32767.0lf), steps);
    return select(is_nan(x), I(0), steps) + zero_point;
}

I op_quantize_float64_to_int8(D x, D scale, I zero_point) {
    return saturate_signed(quantized_level(x, scale, zero_point), 8);
}

U op_quantize_float64_to_uint8(D x, D scale, I zero_point) {
    return U(clamp(quantized_level(x, scale, zero_point), 0, 255));
}
