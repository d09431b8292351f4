// The cosine and sine of an exact share of a turn, as in turns.glsl, for float64.

#include "lib/double.glsl"

// x, negated where the second bit of `quarters` is set.
D half_turned(D x, I quarters) {
    U64 words = words_of(x);
    return double_from_words(words.lo, words.hi ^ (U(quarters & 2) << 30));
}

void cosine_and_sine(D rest, I quarters, out D cosine, out D sine) {
    D z = rest * rest;
    D s = z * (1.0lf / 355687428096000.0lf) - 1.0lf / 1307674368000.0lf;
    s = s * z + 1.0lf / 6227020800.0lf;
    s = s * z - 1.0lf / 39916800.0lf;
    s = s * z + 1.0lf / 362880.0lf;
    s = s * z - 1.0lf / 5040.0lf;
    s = s * z + 1.0lf / 120.0lf;
    s = s * z - 1.0lf / 6.0lf;
    s = rest + opaque(rest * z * s);
    D c = z * (1.0lf / 20922789888000.0lf) - 1.0lf / 87178291200.0lf;
    c = c * z + 1.0lf / 479001600.0lf;
    c = c * z - 1.0lf / 3628800.0lf;
    c = c * z + 1.0lf / 40320.0lf;
    c = c * z - 1.0lf / 720.0lf;
    c = c * z + 1.0lf / 24.0lf;
    c = c * z - 0.5lf;
    c = c * z + 1.0lf;
    B swapped = ne(quarters & 1, I(0));
    cosine = half_turned(select(swapped, s, c), quarters + 1);
    sine = half_turned(select(swapped, c, s), quarters);
}
