// Counts each bin's number in each sorted run of `table`. The result is (runs, bins).

uniform int u_length;
uniform int u_run;
uniform ivec4 u_bins;  // as `divided` takes it

void kernel(ivec2 position) {
    I index = texel_at(position) * LANES + LANE_OFFSETS;
    I run = divided(index, u_bins);
    Key bin = key_of_value(index - run * u_bins.x);
    I first = run * u_run, length = clamp(u_length - first, 0, u_run);
    store0(position, count_before(bin, first, length, true) - count_before(bin, first, length, false));
}
