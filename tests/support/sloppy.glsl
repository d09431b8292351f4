// Stand-ins for shaders/lib/rough.glsl, as bad as hardware may be: up to two steps from the
// rounded result, either way, and nonsense wherever GLSL leaves the result undefined.
// Integer arithmetic first removes the driver's own error, so every driver gives the same bits.

T drivers_quotient(T a, T b) { return a / b; }
T drivers_root(T x) { return sqrt(x); }

B is_normal_above_zero(T x) { return both(ge(floatBitsToInt(x), I(0x00800000)), is_finite(x)); }
I whole_significand(T x) { return (floatBitsToInt(x) & 0x007fffff) | 0x00800000; }

// The integer nearest to a / b, which must lie between -16 and 16.
I nearest_small_ratio(I a, I b) { return (2 * a + 33 * b) / (2 * b) - 16; }

T nearest_quotient(T a, T b) {
    I bottom = whole_significand(b);
    I is_smaller = I(lt(whole_significand(a), bottom));
    I top = whole_significand(a) << is_smaller;
    I digits = I(drivers_quotient(T(top) * 8388608.0, T(bottom)));
    digits += nearest_small_ratio((top << 23) - digits * bottom, bottom);
    I exponent = (magnitude_bits(a) >> 23) - (magnitude_bits(b) >> 23) - is_smaller + 126;
    T size = intBitsToFloat((exponent << 23) + digits);
    B is_ordinary = both(is_normal_above_zero(magnitude(a)), lt(U(exponent), U(254)));
    return select(is_ordinary, times_sign_of(with_sign_of(size, a), b), a / b);
}

T nearest_root(T x) {
    I exponent = (magnitude_bits(x) >> 23) + 125;
    I top = whole_significand(x) << (exponent & 1);
    I digits = I(drivers_root(T(top) * 8388608.0));
    digits += nearest_small_ratio((top << 23) - digits * digits, 2 * digits);
    I residual = (top << 23) - digits * digits;
    digits += I(gt(residual, digits)) - I(le(residual, -digits));
    return intBitsToFloat(((exponent >> 1) << 23) + digits);
}

T sloppy(T right, I noise, B promised) {
    U hashed = (U(noise) * 0x9e3779b1u) >> 16;
    I steps = I((hashed * 5u) >> 16) - 2;
    T wrong = intBitsToFloat(floatBitsToInt(right) + steps);
    wrong = select(is_normal_above_zero(magnitude(right)), wrong, right);
    return opaque(select(promised, wrong, T(12345.0)));
}

T rough_divide(T a, T b) {
    B promised = both(is_normal_above_zero(magnitude(b)), le(magnitude(b), power_of_two(I(126))));
    return sloppy(nearest_quotient(a, b), floatBitsToInt(a) ^ (floatBitsToInt(b) >> 3), promised);
}

T rough_sqrt(T x) {
    return sloppy(nearest_root(x), floatBitsToInt(x), is_normal_above_zero(x));
}

T rough_rsqrt(T x) {
    T inverse = nearest_quotient(T(1.0), nearest_root(x));
    return sloppy(inverse, floatBitsToInt(x), is_normal_above_zero(x));
}
