// float16. Textures hold its bits as uint16, since drivers' own conversions round in either
// direction and rewrite NaNs. In a shader it is the float32 of the same value.

const int HALF_SMALLEST_BITS = 0x33800000;
const int HALF_MIN_NORMAL_BITS = 0x38800000;
const int HALF_OVERFLOW_BITS = 0x47800000;
const int HALF_REBIAS = 0x38000000;

// The nearest float16, ties to even. It works on the bits, so the rounding mode plays no part.
T round_to_half(T value) {
    T x = opaque(value);
    I bits = magnitude_bits(x);
    // A normal float16 has 13 bits fewer, and a subnormal one more for each halving.
    I raised = max(bits, I(HALF_SMALLEST_BITS));
    I dropped = max(126 - (raised >> 23), 13);
    I mask = (I(1) << dropped) - 1;
    I rounded = (raised + (mask >> 1) + ((raised >> dropped) & 1)) & ~mask;
    rounded = select(ge(rounded, I(HALF_OVERFLOW_BITS)), I(INF_BITS), rounded);
    rounded = select(le(bits, I(HALF_SMALLEST_BITS - (1 << 23))), I(0), rounded);
    return select(is_nan(x), x, with_sign_of(intBitsToFloat(rounded), x));
}

T from_half_bits(U stored) {
    I bits = I(stored & 0x7fffu);
    I as_normal = (bits << 13) + HALF_REBIAS;
    // Without the leading 1 that a subnormal lacks. Only for a subnormal is this the lesser.
    I as_subnormal = floatBitsToInt(2.0 * intBitsToFloat(as_normal) - 1.0 / 16384.0);
    I is_special = (bits + 0x400) >> 15;  // 1 for infinity and NaN
    return intBitsToFloat((min(as_normal, as_subnormal) + is_special * HALF_REBIAS) | I((stored >> 15) << 31));
}

// The 16 bits of x, which must already be a float16 value, or NaN.
U to_half_bits(T x) {
    I bits = magnitude_bits(x);
    I payload = (bits >> 13) & 0x3ff;
    I special = 0x7c00 | select(is_nan(x), max(payload, I(1)), I(0));
    I subnormal = I(intBitsToFloat(min(bits, I(HALF_MIN_NORMAL_BITS))) * 16777216.0);
    I finite = select(lt(bits, I(HALF_MIN_NORMAL_BITS)), subnormal, (bits - HALF_REBIAS) >> 13);
    return U(select(is_finite(x), finite, special)) | ((floatBitsToUint(x) >> 31) << 15);
}
