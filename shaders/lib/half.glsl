// float16. Textures hold its bits as uint16, since drivers' own conversions round in either
// direction and rewrite NaNs. In a shader it is the float32 of the same value.

const int HALF_MIN_NORMAL_BITS = 0x38800000;
const int HALF_OVERFLOW_BITS = 0x47800000;
const int HALF_REBIAS = 0x38000000;

// The nearest float16, ties to even.
T round_to_half(T x) {
    I bits = magnitude_bits(x);
    I normal = (bits + 0xfff + ((bits >> 13) & 1)) & ~0x1fff;
    normal = select(ge(normal, I(HALF_OVERFLOW_BITS)), I(INF_BITS), normal);
    // Beside 0.5 a float32's step is 2^-24, the step of float16's subnormals.
    I subnormal = floatBitsToInt(opaque(opaque(magnitude(x)) + 0.5) - 0.5);
    I rounded = select(lt(bits, I(HALF_MIN_NORMAL_BITS)), subnormal, normal);
    return select(is_nan(x), x, with_sign_of(intBitsToFloat(rounded), x));
}

T from_half_bits(U stored) {
    I bits = I(stored & 0x7fffu);
    I widened = (bits << 13) + select(ge(bits, I(0x7c00)), I(2 * HALF_REBIAS), I(HALF_REBIAS));
    I subnormal = floatBitsToInt(T(bits) * (1.0 / 16777216.0));
    return intBitsToFloat(select(lt(bits, I(0x400)), subnormal, widened) | I((stored >> 15) << 31));
}

// x must already be a float16 value, or NaN.
U to_half_bits(T x) {
    I bits = magnitude_bits(x);
    I payload = (bits >> 13) & 0x3ff;
    I special = 0x7c00 | select(is_nan(x), max(payload, I(1)), I(0));
    I subnormal = I(intBitsToFloat(min(bits, I(HALF_MIN_NORMAL_BITS))) * 16777216.0);
    I finite = select(lt(bits, I(HALF_MIN_NORMAL_BITS)), subnormal, (bits - HALF_REBIAS) >> 13);
    return U(select(is_finite(x), finite, special)) | ((floatBitsToUint(x) >> 31) << 15);
}
