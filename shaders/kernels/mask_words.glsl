// Packs the mask `x` into words of 32 bits, and stores beside each how many of them are set.

#include "lib/bit_counts.glsl"

uniform int u_length;

uint word_at(int number) {
    U bits = U(0);
    for (int at = 0; at < 32 / LANES + u_zero; at++) {
        int texel = number * (32 / LANES) + at;
        B is_set = both(x(texel), lt(texel * LANES + LANE_OFFSETS, I(u_length)));
        bits |= U(is_set) << (at * LANES + LANE_OFFSETS);
    }
#if LANES == 4
    return bits.x | bits.y | bits.z | bits.w;
#else
    return bits;
#endif
}

void kernel(ivec2 position) {
    int first = min(texel_at(position), u_length / (32 * LANES)) * LANES;
    I words = I(0);
    for (int lane = 0; lane < LANES + u_zero; lane++) {
        words = shift_lanes(words, int(word_at(first + lane)));
    }
    store0(position, U(words));
    store1(position, set_bits(U(words)));
}
