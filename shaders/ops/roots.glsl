// Square and cube roots, and the hypotenuse.

#include "lib/quotient.glsl"
#include "lib/rough.glsl"

T op_sqrt(T x) { return accurate_sqrt(x); }

T op_rsqrt(T x) {
    // x is scaled by a power of four, to between 1/2 and 2.
    I bits = unbounded_bits(floatBitsToInt(x)), scaled_bits = (bits & 0x00ffffff) | (126 << 23);
    T scaled = intBitsToFloat(scaled_bits);
    T guess = opaque(rough_rsqrt(scaled));
    T root = guess + guess * opaque(0.5 - 0.5 * opaque(opaque(scaled * guess) * guess));
    root = intBitsToFloat(floatBitsToInt(root) - ((bits - scaled_bits) >> 1));
    // Zero and infinity change places, and keep their sign.
    T special = intBitsToFloat(floatBitsToInt(x) ^ INF_BITS);
    return select(is_positive_finite(x), root, select(is_below_zero(x), NAN, special));
}

// From tools/fit_trigonometric.py. With a third of x's bits, it gives the root to 3.2%.
const int CBRT_BIAS = 0x2a510655;

T refined_cbrt(T a, T root) {
    return root + opaque(rough_divide(a, opaque(root * root)) - root) * (1.0 / 3.0);
}

T op_cbrt(T x) {
    // A subnormal is made 2^24 times larger, and its root 2^8 times smaller.
    I lift = select(lt(magnitude_bits(x), I(MIN_NORMAL_BITS)), I(8), I(0));
    I bits = unbounded_bits(magnitude_bits(x)) + lift * (3 << 23);
    T a = intBitsToFloat(bits);
    T guess = intBitsToFloat(I(T(bits) * (1.0 / 3.0)) + CBRT_BIAS);
    T root = add_to_exponent(refined_cbrt(a, refined_cbrt(a, refined_cbrt(a, guess))), -lift);
    return select(is_positive_finite(magnitude(x)), with_sign_of(root, x), x);
}

T op_hypot(T a, T b) {
    I most = max(magnitude_bits(a), magnitude_bits(b));
    I longer = unbounded_bits(most), shorter = unbounded_bits(min(magnitude_bits(a), magnitude_bits(b)));
    // This brings the longer side to between 1 and 2. Below 2^-30 the shorter counts for nothing.
    I excess = (longer & ~FRACTION_MASK) - ONE_BITS;
    T x = intBitsToFloat(longer - excess), y = intBitsToFloat(max(shorter, longer - (30 << 23)) - excess);
    T side = positive_sqrt(floatBitsToInt(opaque(x * x) + opaque(y * y)));
    T diagonal = from_unbounded_bits(floatBitsToInt(side) + excess);
    diagonal = select(is_positive_finite(intBitsToFloat(most)), diagonal, intBitsToFloat(most));
    return select(either(is_inf(a), is_inf(b)), INF, diagonal);
}
