// float64. Only a shader that has such values includes this, since not every driver has doubles.
//
// NVIDIA's compiler may pass abs(), min(), max() and unary minus of a double, and a lane taken from
// a dvec4, through a 32-bit register. Use the functions here, and those of lanes.glsl and
// swizzles.glsl, which work on the words.

#include "lib/long.glsl"

#if LANES == 4
#define D dvec4

D double_from_words(U lo, U hi) {
    return D(packDouble2x32(uvec2(lo.x, hi.x)), packDouble2x32(uvec2(lo.y, hi.y)),
             packDouble2x32(uvec2(lo.z, hi.z)), packDouble2x32(uvec2(lo.w, hi.w)));
}

U64 words_of(D x) {
    uvec2 a = unpackDouble2x32(x.x), b = unpackDouble2x32(x.y);
    uvec2 c = unpackDouble2x32(x.z), d = unpackDouble2x32(x.w);
    return U64(U(a.x, b.x, c.x, d.x), U(a.y, b.y, c.y, d.y));
}
#else
#define D double

D double_from_words(U lo, U hi) { return packDouble2x32(uvec2(lo, hi)); }

U64 words_of(D x) {
    uvec2 words = unpackDouble2x32(x);
    return U64(words.x, words.y);
}
#endif

#if SLOW_DOUBLE_WORDS
#if LANES == 4
D select(B c, D a, D b) { return D(EACH_LANE(c, a, b)); }
#else
D select(B c, D a, D b) { return c ? a : b; }
#endif

double first_double(D x) { return first_lane(x); }

// On llvmpipe, a ?: hides x in a quarter of the instructions that its bits would take. A GPU's
// compiler could merge two of them, and then fuse the product and the sum on either side.
D opaque(D x) { return u_zero == 0 ? x : D(u_zero); }
D distinct(D x) { return u_zero <= 0 ? x : D(u_zero); }
#else
D select(B c, D a, D b) {
    U64 words = select(c, words_of(a), words_of(b));
    return double_from_words(words.lo, words.hi);
}

double first_double(D x) {
    U64 words = words_of(x);
    return packDouble2x32(uvec2(first_lane(words.lo), first_lane(words.hi)));
}

D opaque(D x) {
    U64 words = words_of(x);
    return double_from_words(words.lo | uint(u_zero), words.hi);
}

D distinct(D x) {
    U64 words = words_of(x);
    return double_from_words(words.lo ^ uint(u_zero), words.hi);
}
#endif

const uint DOUBLE_INF_BITS = 0x7ff00000u;  // in the high word

U64 magnitude_words(D x) {
    U64 words = words_of(x);
    return U64(words.lo, words.hi & 0x7fffffffu);
}

D magnitude(D x) { return double_from_words(words_of(x).lo, magnitude_words(x).hi); }
D negated(D x) { return double_from_words(words_of(x).lo, words_of(x).hi ^ 0x80000000u); }

// These give the limit for NaN, and may take a subnormal x for zero.
D at_most(D x, D limit) { return select(lt(x, limit), x, limit); }
D at_least(D x, D limit) { return select(gt(x, limit), x, limit); }
D clamped(D x, double low, double high) { return at_most(at_least(x, D(low)), D(high)); }

B is_finite(D x) { return lt(magnitude_words(x).hi, U(DOUBLE_INF_BITS)); }
B is_nan(D x) { return is_less(U64(U(0), U(DOUBLE_INF_BITS)), magnitude_words(x)); }
B sign_bit(D x) { return lt(I(words_of(x).hi), I(0)); }

// An integer that sorts as x does, with -0 below +0. The caller handles NaN.
I64 float_rank(D x) {
    U64 size = magnitude_words(x);
    U flip = U(I(words_of(x).hi) >> 31);
    return I64(size.lo ^ flip, size.hi ^ flip);
}

D lesser_of(D a, D b) { return select(is_less(float_rank(b), float_rank(a)), b, a); }
D greater_of(D a, D b) { return select(is_less(float_rank(a), float_rank(b)), b, a); }

// The same with the zeros equal, and every NaN last.
I64 sort_key(D x) {
    U64 key = long_negate_where(sign_bit(x), magnitude_words(x));
    return as_signed(select(is_nan(x), U64(U(1), U(DOUBLE_INF_BITS)), key));
}
