// A radix's pass, in which each invocation reads a butterfly in each lane, and stores all its results.

uniform int u_butterflies;  // in texels

void kernel(int group, int thread) {
    int texel = group * THREADS + thread;
    if (texel >= u_butterflies) return;
    I index = lane_numbers(texel);
    I row = divided(index, u_run);
    I k = row - divided(row, u_done) * u_done.x;
    I place = index + (row - k) * (RADIX - 1) * u_run.x;
    combined(index + row * (RADIX - 1) * u_run.x, k, first_lane(place));
}
