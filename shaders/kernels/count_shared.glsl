// Each workgroup counts its own part of `x` in shared memory, and stores a row of u_row_texels.
// Integer additions give the same total in any order.

uniform int u_length;
uniform int u_part_texels;
uniform int u_row_texels;

shared int tallies[MAX_BINS];

void tally(int bin, int element) {
    if (element < u_length) {
        atomicAdd(tallies[clamp(bin, 0, MAX_BINS - 1)], 1);
    }
}

void kernel(int group, int thread) {
    for (int bin = thread; bin < u_row_texels * LANES; bin += THREADS) {
        tallies[bin] = 0;
    }
    synchronize();
    for (int at = thread; at < u_part_texels; at += THREADS) {
        int texel = group * u_part_texels + at, element = texel * LANES;
        I bins = x(texel);
        tally(first_lane(bins), element);
#if LANES == 4
        tally(bins.y, element + 1);
        tally(bins.z, element + 2);
        tally(bins.w, element + 3);
#endif
    }
    synchronize();
    for (int at = thread; at < u_row_texels; at += THREADS) {
#if LANES == 4
        I counts = I(tallies[4 * at], tallies[4 * at + 1], tallies[4 * at + 2], tallies[4 * at + 3]);
#else
        I counts = tallies[at];
#endif
        store0(position_of(group * u_row_texels + at), counts);
    }
}
