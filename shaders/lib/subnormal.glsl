// float32 subnormals, which a driver's arithmetic may take for zero. "Unbounded bits" are those of
// a positive float whose exponent field goes on below 1, so that every number has a leading 1.

const int FRACTION_MASK = 0x007fffff;
const int MIN_NORMAL_BITS = 0x00800000;
const int ONE_BITS = 0x3f800000;

// Converts a positive float's bits to unbounded bits. Those of a subnormal count steps of 2^-149,
// and that count converts to a float exactly. Zero gives the exponent field -149.
I unbounded_bits(I bits) {
    return select(lt(bits, I(MIN_NORMAL_BITS)), floatBitsToInt(T(bits)) - (149 << 23), bits);
}

// Rounds unbounded bits to a float, for an exponent field from -125 to 255. A subnormal x has the
// fraction of 1 + x * 2^126, which the sum rounds.
T from_unbounded_bits(I bits) {
    I subnormal = floatBitsToInt(intBitsToFloat(bits + (126 << 23)) + 1.0) - ONE_BITS;
    return intBitsToFloat(select(lt(bits, I(MIN_NORMAL_BITS)), subnormal, min(bits, I(INF_BITS))));
}

B is_positive_finite(T x) { return lt(floatBitsToUint(x) - 1u, U(INF_BITS - 1)); }

// The result y of a function that keeps signs and has slope 1 at zero, or x if that is subnormal.
T odd_or_tiny(T x, T y) { return with_sign_of(select(lt(magnitude_bits(x), I(MIN_NORMAL_BITS)), x, y), x); }
