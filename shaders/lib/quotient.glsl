// Division and square root over the whole range. Each takes the driver's answer for the bare
// significands and corrects it by the residual. That is small, so wrapping integer arithmetic
// finds it exactly. A correctly rounded answer stays as it is; any other ends within 0.501 ULP.

#include "lib/rough.glsl"
#include "lib/subnormal.glsl"

// x with its sign and significand, scaled to between 2^n and 2^(n+1).
T with_exponent(T x, int n) {
    return intBitsToFloat((floatBitsToInt(x) & ~INF_BITS) | ((n + 127) << 23));
}

// x * 2^n, where both x and the result are normal.
T add_to_exponent(T x, I n) { return intBitsToFloat(floatBitsToInt(x) + (n << 23)); }

// a / b for anything but NaN. Subnormals count as zero.
T accurate_divide(T a, T b) {
    T divisor = with_exponent(b, 23);
    T guess = opaque(rough_divide(with_exponent(a, 48), divisor));
    I residual = (I(with_exponent(a, 23)) << 25) - I(guess) * I(divisor);
    T halved = add_to_exponent(guess + rough_divide(T(residual), divisor), I(-26));
    // a's power of two, and two over b's. Zero and infinity are each other's inverse here, which
    // settles the special cases. With the larger first, only the result can leave the range.
    I up = floatBitsToInt(a) & INF_BITS;
    I down = INF_BITS - (floatBitsToInt(b) & INF_BITS);
    return opaque(halved * intBitsToFloat(max(up, down))) * intBitsToFloat(min(up, down));
}

// The square root of the positive number that has these unbounded bits.
T positive_sqrt(I bits) {
    // The exponent keeps its lowest bit, so the number is scaled by a power of four, to 2^47 or 2^48.
    I scaled_bits = (bits & 0x00ffffff) | (174 << 23);
    T scaled = intBitsToFloat(scaled_bits);
    T guess = opaque(rough_sqrt(scaled));
    I residual = (I(add_to_exponent(scaled, I(-24))) << 24) - I(guess) * I(guess);
    // Just under a half, so that a step of almost half an ULP does not become a tie.
    T root = guess + rough_divide(0.4999995 * T(residual), guess);
    return intBitsToFloat(floatBitsToInt(root) + ((bits - scaled_bits) >> 1));
}

B is_positive_normal(T x) {
    return lt(U(floatBitsToInt(x) - MIN_NORMAL_BITS), U(INF_BITS - MIN_NORMAL_BITS));
}

// x without its fraction bits: a signed power of two, zero (for subnormals too) or infinity.
T binade(T x) { return intBitsToFloat(floatBitsToInt(x) & ~FRACTION_MASK); }

// Whether x has a sign and is not -0.
B is_below_zero(T x) { return gt(floatBitsToUint(x), U(0x80000000u)); }

// The square root of anything but NaN.
T accurate_sqrt(T x) {
    T root = positive_sqrt(unbounded_bits(floatBitsToInt(x)));
    return select(is_positive_finite(x), root, select(is_below_zero(x), NAN, x));
}
