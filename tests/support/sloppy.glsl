// Stand-ins for shaders/lib/rough.glsl, as bad as hardware may be: up to two steps from the
// rounded result, either way, and nonsense wherever GLSL leaves the result undefined.

B is_normal_above_zero(T x) { return both(ge(floatBitsToInt(x), I(0x00800000)), is_finite(x)); }

T sloppy(T right, I noise, B promised) {
    U hashed = (U(noise) * 0x9e3779b1u) >> 16;
    I steps = I((hashed * 5u) >> 16) - 2;
    T wrong = intBitsToFloat(floatBitsToInt(right) + steps);
    wrong = select(is_normal_above_zero(magnitude(right)), wrong, right);
    return opaque(select(promised, wrong, T(12345.0)));
}

T rough_divide(T a, T b) {
    B promised = both(is_normal_above_zero(magnitude(b)), le(magnitude(b), power_of_two(I(126))));
    return sloppy(a / b, floatBitsToInt(a) ^ (floatBitsToInt(b) >> 3), promised);
}

T rough_sqrt(T x) {
    return sloppy(sqrt(x), floatBitsToInt(x), is_normal_above_zero(x));
}

T rough_rsqrt(T x) {
    return sloppy(inversesqrt(x), floatBitsToInt(x), is_normal_above_zero(x));
}
