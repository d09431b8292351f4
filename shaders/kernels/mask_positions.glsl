// Finds each set bit's position. `table` is the running count of set bits, to the end of each word.

#include "lib/bit_counts.glsl"

uniform int u_length;  // in words

void kernel(ivec2 position) {
    I rank = texel_at(position) * LANES + LANE_OFFSETS;
    I number = count_before(key_of_value(rank), I(0), I(u_length), true);
    U word = words(number);
    I below = rank - (table(number) - set_bits(word));
    store0(position, number * 32 + place_of_set_bit(word, below));
}
