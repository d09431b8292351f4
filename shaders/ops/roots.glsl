// Square and cube roots, and the hypotenuse.

#include "lib/quotient.glsl"
#include "lib/rough.glsl"

T op_sqrt(T x) { return accurate_sqrt(x); }

T op_rsqrt(T x) {
    T guess = opaque(rough_rsqrt(x));
    T root = guess + guess * opaque(0.5 - 0.5 * opaque(opaque(x * guess) * guess));
    // Zero and infinity change places, and keep their sign.
    T special = intBitsToFloat(floatBitsToInt(binade(x)) ^ INF_BITS);
    return select(is_positive_normal(x), root, select(lt(binade(x), T(0.0)), NAN, special));
}

// From tools/fit_trigonometric.py. With a third of x's bits, it gives the root to 3.2%.
const int CBRT_BIAS = 0x2a510655;

T refined_cbrt(T a, T root) {
    return root + opaque(rough_divide(a, opaque(root * root)) - root) * (1.0 / 3.0);
}

T op_cbrt(T x) {
    T a = magnitude(x);
    T guess = intBitsToFloat(I(T(magnitude_bits(x)) * (1.0 / 3.0)) + CBRT_BIAS);
    T root = refined_cbrt(a, refined_cbrt(a, refined_cbrt(a, guess)));
    return select(is_positive_normal(a), with_sign_of(root, x), binade(x));
}

T op_hypot(T a, T b) {
    I most = max(magnitude_bits(a), magnitude_bits(b));
    I unit = max(most & INF_BITS, I(MIN_NORMAL_BITS));
    // Two over the unit, which brings the longer side to between 2 and 4.
    T scale = intBitsToFloat(INF_BITS - unit);
    T x = opaque(a * scale), y = opaque(b * scale);
    T side = add_to_exponent(positive_sqrt(opaque(x * x) + opaque(y * y)), I(-1));
    T diagonal = select(lt(most, I(INF_BITS)), side * intBitsToFloat(unit), intBitsToFloat(most));
    return select(either(is_inf(a), is_inf(b)), INF, diagonal);
}
