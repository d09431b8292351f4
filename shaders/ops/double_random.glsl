// random.glsl's normal numbers in float64. The next part's words are the low bits.

#include "lib/double_logarithm.glsl"
#include "lib/double_turns.glsl"
#include "lib/philox.glsl"

const double WORD_SCALE = 2.3283064365386963e-10lf;  // 2^-32

D double_normal_from(WordPair high, WordPair low, I index) {
    D share = opaque(D(high.even) + opaque(D(low.even) + 0.5) * WORD_SCALE) * WORD_SCALE;
    D radius = quick_sqrt(-2.0 * positive_log(min(share, 0.9999999999999999lf)));
    D rest = opaque(D(I(high.odd << 2)) + D(low.odd) * (4.0 * WORD_SCALE));
    D cosine, sine;
    I quarters = I((high.odd + 0x20000000u) >> 30);
    cosine_and_sine(opaque(rest * (1.5707963267948966lf * WORD_SCALE)), quarters, cosine, sine);
    return radius * select(ne(index & 1, I(0)), sine, cosine);
}

D op_random_double_normal(I index, U k0, U k1, U d0, U d1, U part) {
    Stream stream = stream_of(k0, k1, d0, d1);
    uint first = first_lane(part);
    return double_normal_from(word_pairs(stream, index, first), word_pairs(stream, index, first + 1u), index);
}

D op_random_double_normal_of_texel(I index, U k0, U k1, U d0, U d1, U part) {
    Stream stream = stream_of(k0, k1, d0, d1);
    uint first = first_lane(part);
    return double_normal_from(texel_word_pairs(stream, index, first), texel_word_pairs(stream, index, first + 1u), index);
}
