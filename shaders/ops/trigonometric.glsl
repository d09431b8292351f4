// The circular functions and their inverses. tools/fit_trigonometric.py prints the polynomials.

#include "lib/angle.glsl"
#include "lib/quotient.glsl"

// sin(r + quarters * π/2), for |r| to π/4. Sine and cosine share one evaluation.
T shifted_sine(T r, I quarters) {
    B cosine = sign_bit(intBitsToFloat(quarters << 31));
    T z = r * r;
    T p = select(cosine, T(-0.0013591101), T(-0.00019517903));
    p = p * z + select(cosine, T(0.04165572), T(0.008332187));
    p = p * z + select(cosine, T(-0.49999884), T(-0.16666655));
    T leading = select(cosine, T(1.0), r);
    return times_sign_of(leading + leading * z * p, intBitsToFloat(quarters << 30));
}

T op_sin(T x) {
    I quarters;
    T r = reduce_angle(x, quarters);
    return times_sign_of(shifted_sine(r, quarters), x);
}

T op_cos(T x) {
    I quarters;
    T r = reduce_angle(x, quarters);
    return shifted_sine(r, quarters + 1);
}

T reduced_tangent(T r) {
    T z = r * r;
    T p = 0.0043799453 * z + 8.453484e-05;
    p = p * z + 0.010837319;
    p = p * z + 0.021282861;
    p = p * z + 0.05405944;
    p = p * z + 0.13332672;
    p = p * z + 0.3333335;
    return r + r * z * p;
}

// tan(r + π/2). Inverting the tangent instead would double its error.
T shifted_tangent(T r) {
    T z = r * r;
    T p = 0.0002481953 * z + 0.0020962798;
    p = p * z + 0.022226537;
    p = p * z + 0.33333305;
    return r * p - accurate_divide(T(1.0), r);
}

T op_tan(T x) {
    I quarters;
    T r = reduce_angle(x, quarters);
    return times_sign_of(select(eq(quarters & 1, I(0)), reduced_tangent(r), shifted_tangent(r)), x);
}

// asin(a) for a from 0 to 1/2. Above that, where it is `steep`, acos(a) / 2. NaN past 1.
T folded_arcsine(T a, out B steep) {
    steep = gt(a, T(0.5));
    T z = select(steep, opaque(0.5 - 0.5 * a), a * a);
    T s = select(steep, accurate_sqrt(z), a);
    T p = 0.042158306 * z + 0.024184778;
    p = p * z + 0.04546915;
    p = p * z + 0.074953094;
    p = p * z + 0.16666752;
    return s + s * z * p;
}

// quarters * π/2 - angle, for 1 or 2 quarters.
T angle_short_of(float quarters, T angle) {
    return opaque(quarters * HALF_PI - opaque(angle)) + quarters * HALF_PI_LOW;
}

T op_asin(T x) {
    B steep;
    T angle = folded_arcsine(magnitude(x), steep);
    return with_sign_of(select(steep, angle_short_of(1.0, 2.0 * angle), angle), x);
}

T op_acos(T x) {
    B steep;
    T angle = folded_arcsine(magnitude(x), steep);
    T near_an_end = select(sign_bit(x), angle_short_of(2.0, 2.0 * angle), 2.0 * angle);
    return select(steep, near_an_end, angle_short_of(1.0, with_sign_of(angle, x)));
}

// atan(t) for t from 0 to 1, or π/2 less that where the line is `steep`.
T folded_arctangent(T t, B steep) {
    T z = t * t;
    T p = 0.0029197563 * z - 0.016364237;
    p = p * z + 0.043205973;
    p = p * z - 0.07551729;
    p = p * z + 0.10665786;
    p = p * z - 0.14211003;
    p = p * z + 0.19993767;
    p = p * z - 0.33333153;
    T angle = t + t * z * p;
    return select(steep, angle_short_of(1.0, angle), angle);
}

T op_atan(T x) {
    T a = magnitude(x);
    B steep = gt(a, T(1.0));
    return with_sign_of(folded_arctangent(select(steep, accurate_divide(T(1.0), a), a), steep), x);
}

T op_atan2(T y, T x) {
    I rise = magnitude_bits(y), run = magnitude_bits(x);
    I least = min(rise, run), most = max(rise, run);
    // Both are made 2^24 times larger if they are small, so that the quotient sees subnormals.
    I lift = select(lt(most, I(ONE_BITS)), I(24 << 23), I(0));
    I top = unbounded_bits(least) + lift;
    T t = accurate_divide(intBitsToFloat(top), intBitsToFloat(unbounded_bits(most) + lift));
    t = select(eq(least, I(INF_BITS)), T(1.0), t);
    t = select(lt(top, I(MIN_NORMAL_BITS)), T(0.0), t);
    T angle = folded_arctangent(t, gt(rise, run));
    return with_sign_of(select(sign_bit(x), angle_short_of(2.0, angle), angle), y);
}
