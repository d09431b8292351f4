// float64 square and cube roots, and the hypotenuse.

#include "lib/double_quotient.glsl"
#include "lib/double_tables.glsl"
#include "ops/roots.glsl"

D op_sqrt_float64(D x) { return accurate_sqrt(x); }

// Zero and infinity change places, as their endless exponents do.
D op_rsqrt_float64(D x) {
    I n;
    D radicand = radicand_of(x, n);
    D guess = high_half(near_rsqrt(radicand));
    D square = opaque(guess * guess);
    D miss = product_excess(square, high_half(square), radicand, D(1.0));
    D root = guess + guess * opaque(miss * (0.375 * miss - 0.5));
    return select(is_negative(x), D_NAN, with_sign_of(scaled(root, -n), x));
}

// A short guess from float32, times the series for the cube root of what its exact cube misses.
D op_cbrt_float64(D x) {
    I exponent;
    D significand = significand_of(x, exponent);
    I n = ((exponent + 1200) * 21846 >> 16) - 400;  // a third of it, rounded down
    D radicand = add_to_exponent(significand, exponent - 3 * n);
    D guess = high_third(D(op_cbrt(T(radicand))));
    D cube = opaque(guess * guess * guess);
    D d = opaque(opaque(radicand - cube) * D_THIRD * near_inverse(cube));
    D root = guess + guess * opaque(d + d * d * (5.0 * D_THIRD * d - 1.0));
    return select(both(is_truthy(x), is_finite(x)), with_sign_of(add_to_exponent(root, n), x), x);
}

D op_hypot_float64(D a, D b) {
    I a_exponent, b_exponent;
    D x = significand_of(a, a_exponent), y = significand_of(b, b_exponent);
    I most = max(a_exponent, b_exponent);
    x = add_to_exponent(x, max(a_exponent - most, -60));
    y = add_to_exponent(y, max(b_exponent - most, -60));
    D diagonal = scaled(quick_sqrt(opaque(opaque(x * x) + opaque(y * y))), most);
    diagonal = select(either(is_nan(a), is_nan(b)), D_NAN, diagonal);
    return select(either(is_inf(a), is_inf(b)), D_INF, diagonal);
}
