// Changes of dtype to and from int64 and uint64. Out of range, floats give what x86-64 gives.

#include "lib/long.glsl"
#include "ops/quantization.glsl"

const int TWO_TO_63_BITS = 0x5f000000;
const int TWO_TO_64_BITS = 0x5f800000;
#define LEAST_LONG U64(U(0), U(0x80000000u))

R op_astype_long_to_long(V x) { return R(x.lo, x.hi); }
R op_astype_long_to_integer(V x) { return R(x.lo); }
B op_astype_long_to_bool(V x) { return is_truthy(x); }
R op_astype_integer_to_long(V x) { U64 y = extended(x); return R(y.lo, y.hi); }
R op_astype_bool_to_long(B x) { return R(U(x), U(0)); }

// Rounds the top 24 bits to nearest, ties to even. A carry out of them raises the exponent.
T long_to_float(U64 x) {
    I bits = bit_length(x);
    U64 aligned = long_shift_left(x, U(64 - bits) & 63u);
    U kept = aligned.hi >> 8, dropped = (aligned.hi & 0xffu) | U(ne(aligned.lo, U(0)));
    U rounded = kept + U(gt(dropped + (kept & 1u), U(0x80)));
    return intBitsToFloat(select(eq(bits, I(0)), I(0), ((bits + 125) << 23) + I(rounded)));
}

T op_astype_long_to_float(V x) {
    T size = long_to_float(long_magnitude(x));
    return select(is_negative(x), negated(size), size);
}

U64 long_from_float(T x) { return long_negate_where(sign_bit(x), long_from_magnitude(x)); }

I64 op_astype_float_to_int64(T x) {
    return as_signed(select(lt(magnitude_bits(x), I(TWO_TO_63_BITS)), long_from_float(x), LEAST_LONG));
}

U64 op_astype_float_to_uint64(T x) {
    B is_positive = both(invert(sign_bit(x)), invert(is_nan(x)));
    B fits = lt(magnitude_bits(x), select(is_positive, I(TWO_TO_64_BITS), I(TWO_TO_63_BITS)));
    return select(fits, long_from_float(x), select(is_positive, U64(U(0), U(0)), LEAST_LONG));
}

// Clamps the number with this sign and size to a signed or unsigned integer of `bits` bits.
U64 saturate_long(B negative, U64 size, bool has_sign, int bits) {
    U64 largest = long_shift_right(U64(U(0xffffffffu), U(0xffffffffu)), U(64 - bits + int(has_sign)));
    U64 least = select(B(has_sign), long_add(largest, U64(U(1), U(0))), U64(U(0), U(0)));
    U64 limit = select(negative, least, largest);
    return long_negate_where(negative, select(is_less(limit, size), limit, size));
}

R op_convert_long_to_integer(V x) {
    return R(saturate_long(is_negative(x), long_magnitude(x), RESULT_SIGNED != 0, RESULT_BITS).lo);
}

R op_convert_long_to_long(V x) {
    U64 y = saturate_long(is_negative(x), long_magnitude(x), RESULT_SIGNED != 0, 64);
    return R(y.lo, y.hi);
}

R op_convert_integer_to_long(V x) {
    U64 y = extended(RESULT_SIGNED != 0 ? x : max(x, V(0)));
    return R(y.lo, y.hi);
}

R op_convert_float_to_long(T x) {
    T whole = select(is_nan(x), T(0.0), op_round_float(x));
    U64 largest = U64(U(0xffffffffu), U(0xffffffffu));
    U64 size = select(lt(magnitude_bits(whole), I(TWO_TO_64_BITS)), long_from_magnitude(whole), largest);
    U64 y = saturate_long(sign_bit(whole), size, RESULT_SIGNED != 0, 64);
    return R(y.lo, y.hi);
}
