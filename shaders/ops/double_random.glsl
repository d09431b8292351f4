// Normal numbers in float64. The next part's words are the low bits.

#include "lib/double_normal.glsl"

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
