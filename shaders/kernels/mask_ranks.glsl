// Numbers the set bits from 0, and gives the others -1. `table` is as in mask_positions.glsl.

#include "lib/bit_counts.glsl"

void kernel(ivec2 position) {
    int first = texel_at(position) * LANES;
    I number = I(first >> 5);
    U from_here = words(number) >> ((first & 31) + LANE_OFFSETS);
    store0(position, select(B(from_here & 1u), table(number) - set_bits(from_here), I(-1)));
}
