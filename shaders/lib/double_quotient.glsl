// Division and square root of doubles. The driver's own may be no better than float32's, so they
// are never used: float32 gives the first 21 bits, and Newton's method the rest.

#include "lib/double_exact.glsl"
#include "lib/rough.glsl"

const double DOUBLE_STEP = 2.220446049250313e-16lf;  // 2^-52, between the doubles from 1 to 2

// 1 / b to 42 bits, for |b| from 2^-126 to 2^126.
D near_inverse(D b) {
    D guess = D(rough_divide(T(1.0), T(b)));
    return opaque(guess + guess * opaque(1.0 - b * guess));
}

// a / b with two roundings, for |b| from 2^-126 to 2^126.
D quick_divide(D a, D b) {
    D inverse = near_inverse(b);
    D guess = opaque(a * inverse);
    return opaque(guess + inverse * opaque(a - guess * b));
}

// The same with one rounding, give or take 2^-14 ULP.
D close_divide(D a, D b) {
    D inverse = near_inverse(b);
    D guess = high_half(a * inverse), b_high = high_half(b);
    return opaque(guess + inverse * opaque(opaque(a - guess * b_high) - guess * opaque(b - b_high)));
}

// An x from 1 to 2, rounded to 26 bits.
D nearest_half(D x) { return opaque(opaque(x + 134217728.0) - 134217728.0); }

// |a / b| / 2^exponent, correctly rounded, from 1 up to 2. `excess` has the sign of its error.
D significand_quotient(D a, D b, out I exponent, out D excess) {
    I up, down;
    D top = significand_of(a, up), bottom = significand_of(b, down);
    I doublings = I(lt(top, bottom));
    top = add_to_exponent(top, doublings);
    exponent = up - down - doublings;
    // The guess is less than a step and a half off, and its exact residual tells which way.
    D guess = at_least(quick_divide(top, bottom), D(1.0));
    excess = product_excess(guess, nearest_half(guess), bottom, top);
    B is_off = gt(magnitude(excess), add_to_exponent(bottom, I(-53)));
    D change = select(is_off, with_sign_of(D(DOUBLE_STEP), excess), D(0.0));
    excess -= change * bottom;
    return guess - change;
}

// Whether a / b is NaN although neither is.
B is_indeterminate(D a, D b) {
    return either(are_zeros(a, b), invert(either(is_finite(a), is_finite(b))));
}

// |a / b| for anything but NaN, from `close_divide`. It needs fewer registers than `accurate_divide`.
D close_ratio(D a, D b) {
    I up, down;
    D quotient = close_divide(significand_of(a, up), significand_of(b, down));
    return scaled(quotient, up - down);
}

// a / b for anything but NaN.
D accurate_divide(D a, D b) {
    I exponent;
    D excess;
    D quotient = significand_quotient(a, b, exponent, excess);
    quotient = times_sign_of(times_sign_of(scaled(quotient, exponent), a), b);
    return select(is_indeterminate(a, b), D_NAN, quotient);
}

// 1 / sqrt(x) to 41 bits, for x from 2^-120 to 2^126. Below that it is finite.
D near_rsqrt(D x) {
    D guess = D(rough_rsqrt(max(T(x), 1e-37)));
    return opaque(guess + guess * opaque(0.5 - 0.5 * opaque(x * guess) * guess));
}

// The square root of zero, or of x from 2^-120 to 2^126, within one ULP.
D quick_sqrt(D x) {
    D inverse = near_rsqrt(x);
    D guess = opaque(x * inverse);
    return opaque(guess + 0.5 * inverse * opaque(x - guess * guess));
}

// |x| / 4^n, from 1 up to 4.
D radicand_of(D x, out I n) {
    I exponent;
    D significand = significand_of(x, exponent);
    n = exponent >> 1;
    return add_to_exponent(significand, exponent & 1);
}

// The square root of anything but NaN, correctly rounded.
D accurate_sqrt(D x) {
    I n;
    D radicand = radicand_of(x, n);
    D guess = quick_sqrt(radicand);
    D high = nearest_half(guess), low = opaque(guess - high);
    D residual = opaque(opaque(radicand - high * high) - 2.0 * opaque(high * low)) - low * low;
    // The squares of the midpoints on either side are this far away, and a little higher.
    D reach = add_to_exponent(guess, I(-52));
    D change = select(le(residual, negated(reach)), D(-DOUBLE_STEP), D(0.0));
    D root = add_to_exponent(guess + select(gt(residual, reach), D(DOUBLE_STEP), change), n);
    return select(is_negative(x), D_NAN, select(both(is_truthy(x), is_finite(x)), root, x));
}
