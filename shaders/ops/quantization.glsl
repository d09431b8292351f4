// Saturating conversions, and moves between floats and quantized integers.

#include "lib/quotient.glsl"
#include "ops/casts.glsl"
#include "ops/rounding.glsl"

int largest_signed(int bits) { return 0x7fffffff >> (32 - bits); }
uint largest_unsigned(int bits) { return 0xffffffffu >> (32 - bits); }

I saturate_signed(I x, int bits) { return clamp(x, ~largest_signed(bits), largest_signed(bits)); }

// The nearest int32, ties to even, and 0 for NaN.
I nearest_int32(T x) {
    I bound = (floatBitsToInt(x) >> 31) ^ 0x7fffffff;
    I nearest = select(lt(magnitude_bits(x), I(TWO_TO_31_BITS)), I(op_round_float(x)), bound);
    return select(is_nan(x), I(0), nearest);
}

I op_convert_float_to_int(T x) { return saturate_signed(nearest_int32(x), RESULT_BITS); }

U op_convert_float_to_uint(T x) {
    U nearest = select(lt(x, T(4294967296.0)), U(op_round_float(x)), U(0xffffffffu));
    return select(either(is_nan(x), sign_bit(x)), U(0), min(nearest, largest_unsigned(RESULT_BITS)));
}

I op_convert_int_to_int(I x) { return saturate_signed(x, RESULT_BITS); }
U op_convert_int_to_uint(I x) { return min(U(max(x, 0)), largest_unsigned(RESULT_BITS)); }
I op_convert_uint_to_int(U x) { return I(min(x, uint(largest_signed(RESULT_BITS)))); }
U op_convert_uint_to_uint(U x) { return min(x, largest_unsigned(RESULT_BITS)); }

// The level before saturation. It is kept small enough that adding the zero point cannot wrap.
I quantized_level(T x, T scale, I zero_point) {
    I steps = saturate_signed(nearest_int32(opaque(accurate_divide(x, scale))), 16);
    return select(is_nan(x), I(0), steps) + zero_point;
}

I op_quantize_to_int8(T x, T scale, I zero_point) {
    return saturate_signed(quantized_level(x, scale, zero_point), 8);
}

U op_quantize_to_uint8(T x, T scale, I zero_point) {
    return U(clamp(quantized_level(x, scale, zero_point), 0, 255));
}

T op_dequantize(V q, T scale, I zero_point) { return opaque(T(I(q) - zero_point)) * scale; }

// The difference can need 33 bits, so it is taken in two exact parts.
T op_dequantize_int32(I q, T scale, I zero_point) {
    T high = opaque(T((q >> 16) - (zero_point >> 16)) * 65536.0);
    return opaque(high + T((q & 0xffff) - (zero_point & 0xffff))) * scale;
}
