// A float or complex product, as value * 2^extra. Otherwise one branch of the tree could overflow
// while another holds a zero or underflows, and the two would meet as NaN.
// P is the type of a real number, and of a complex one's parts.

uniform int u_final;  // not 0: apply the exponent

#if DOUBLE_PARTS
const int EXPONENT_BIAS = 1023;
I biased_exponent(D x) { return I(words_of(x).hi >> 20) & 0x7ff; }
D lowered(D x, I n) { return double_from_words(words_of(x).lo, words_of(x).hi - U(n << 20)); }
D two_to(I n) { return double_from_words(U(0), U(n + EXPONENT_BIAS) << 20); }
#else
const int EXPONENT_BIAS = 127;
I biased_exponent(T x) { return magnitude_bits(x) >> 23; }
T lowered(T x, I n) { return intBitsToFloat(floatBitsToInt(x) - (n << 23)); }
T two_to(I n) { return power_of_two(n); }
#endif

// By how much to lower an exponent so that it becomes `wanted`. Zero, infinity and NaN stay.
I excess_of(I biased, int wanted) {
    B is_normal = both(gt(biased, I(0)), le(biased, I(2 * EXPONENT_BIAS)));
    return select(is_normal, biased - (EXPONENT_BIAS + wanted), I(0));
}

// x * 2^n, in two steps, since one power of two does not reach across the whole range.
P raised(P x, I n) {
    n = clamp(n, 2 - 2 * EXPONENT_BIAS, 2 * EXPONENT_BIAS - 2);
    return opaque(x * two_to(n >> 1)) * two_to(n - (n >> 1));
}

I exponent_sum(I a, I b) { return clamp(a + b, -0x30000000, 0x30000000); }

#if COMPLEX
State neutral() { return State(V(P(1.0), P(0.0)), I(0)); }

// The larger part is made as large as a product allows, which leaves most room for the smaller.
State element(V z, I extra) {
    I excess = excess_of(max(biased_exponent(z.re), biased_exponent(z.im)), EXPONENT_BIAS / 2 - 2);
    return State(opaque(V(raised(z.re, -excess), raised(z.im, -excess))), exponent_sum(extra, excess));
}

State merge(State a, State b) {
    P re = opaque(a.value.re * b.value.re) - opaque(a.value.im * b.value.im);
    P im = opaque(a.value.re * b.value.im) + opaque(a.value.im * b.value.re);
    return element(opaque(V(re, im)), a.extra + b.extra);
}

V finished(State total) {
    I exponent = u_final != 0 ? total.extra : I(0);
    return V(raised(total.value.re, exponent), raised(total.value.im, exponent));
}
#else
State neutral() { return State(P(1.0), I(0)); }

// A normal value is brought into [1, 2).
State element(P value, I extra) {
    I excess = excess_of(biased_exponent(value), 0);
    return State(lowered(value, excess), exponent_sum(extra, excess));
}

State merge(State a, State b) { return element(opaque(a.value * b.value), a.extra + b.extra); }

P finished(State total) { return raised(total.value, u_final != 0 ? total.extra : I(0)); }
#endif
