// A float or complex sum. `extra` gathers what each addition loses, so that a pass rounds once.
// P is the type of a real number, and of a complex one's parts.
//
// Lanes and threads total elements that lie far apart, and such a total can overflow although no
// stretch of the line does. So `value` counts in units of HEADROOM, which is more than the elements
// of a part. `extra` counts in ones.

#if DOUBLE_PARTS
#include "lib/double_bits.glsl"
#endif

// A constant whose low word is 0. The textures of a complex128 workgroup fill AMD's scalar
// registers, so there it is made to depend on the thread, which puts it in a vector register.
P in_register(P value) {
#if CROWDED
    return double_from_words(U(gl_LocalInvocationIndex & uint(u_zero)), words_of(value).hi);
#else
    return value;
#endif
}

// a + b, with the rounding error added to `lost`.
P sum_of(P a, P b, inout P lost) {
    P total = opaque(a + b);
    P from_b = opaque(total - a);
    lost += (opaque(a - opaque(total - from_b)) + opaque(b - from_b)) * in_register(P(HEADROOM));
    return total;
}

// x in units of HEADROOM. It is rounded to a multiple of the least normal number, so that no sum
// of such is subnormal and flushed. `rest` takes what that rounding leaves of x.
P in_units(P x, out P rest) {
#if HEADROOM == 1
    rest = P(0.0);
    return x;
#else
    P rounder = in_register(P(ROUNDER));
    P rounded = opaque(opaque(x * in_register(P(1.0 / float(HEADROOM))) + rounder) - rounder);
    rest = opaque(x - rounded * in_register(P(HEADROOM)));
#if KEEPS_ZERO_SIGN
    rounded = with_sign_of(rounded, x);
#endif
    return rounded;
#endif
}

// Beside an infinity the correction is NaN, and means nothing. Fast math assumes that a sum is
// finite, and would drop the test if it could see where the correction came from.
P corrected(P total, P lost) {
    P gained = opaque(opaque(P(0.0)) - lost);  // subtracting +0 keeps a total of -0
    return total * in_register(P(HEADROOM)) - select(is_finite(gained), gained, P(0.0));
}

// The sum of no elements. Only -0 leaves every number as it is, -0 included.
P empty_sum() {
#if KEEPS_ZERO_SIGN
    return negated(opaque(P(0.0)));
#else
    return opaque(P(0.0));
#endif
}

#if COMPLEX
State neutral() { return State(V(empty_sum(), empty_sum()), V(P(0.0), P(0.0))); }

State element(V value, I extra) {
    P rest_re, rest_im;
    V units = V(in_units(value.re, rest_re), in_units(value.im, rest_im));
    return State(units, V(rest_re, rest_im));
}

State merge(State a, State b) {
    P lost_re = a.extra.re + b.extra.re, lost_im = a.extra.im + b.extra.im;
    V total = V(sum_of(a.value.re, b.value.re, lost_re), sum_of(a.value.im, b.value.im, lost_im));
    return State(total, V(lost_re, lost_im));
}

V finished(State total) {
    return V(corrected(total.value.re, total.extra.re), corrected(total.value.im, total.extra.im));
}
#else
State neutral() { return State(empty_sum(), P(0.0)); }

State element(P value, I extra) {
    P rest;
    P units = in_units(value, rest);
    return State(units, rest);
}

State merge(State a, State b) {
    P lost = a.extra + b.extra;
    P total = sum_of(a.value, b.value, lost);
    return State(total, lost);
}

P finished(State total) { return corrected(total.value, total.extra); }
#endif
