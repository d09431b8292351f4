// The random numbers of one try at a draw by rejection.

#include "lib/double_normal.glsl"

struct Try { D normal; D share; D threshold; };

// The stream is made to depend on `texel`. That keeps the rounds' keys out of a GPU's scalar
// registers, which the constants fill.
Stream own_stream(int texel) {
    Stream stream = stream_of(key_low(0), key_high(0), draw_low(0), draw_high(0));
    return Stream(stream.key | uint(texel & u_zero), stream.draw | uint(texel & u_zero));
}

Try try_at(Stream stream, int texel, int number) {
    uint part = first_lane(first_part(0)) + uint(number * PARTS_A_TRY);
    I index = texel * LANES + LANE_OFFSETS;
    WordPair high = texel_word_pairs(stream, index, part), low = texel_word_pairs(stream, index, part + 1u);
    U last = word_from(texel_word_pairs(stream, index, part + 2u), index);
    D share = open_uniform_from(word_from(high, index), word_from(low, index));
    return Try(double_normal_from(high, low, index), share, (D(last) + 0.5) * WORD_SCALE);
}
