// Totals packed rows, where inner = 1 and a part's elements are neighbours. A part is read as whole
// texels, with the lanes outside it masked, so a row may start and end anywhere.

// Totals one in every `threads` texels of each of the four parts whose totals go to `texel`.
State share_of(int texel, int thread, int threads) {
    ivec4 part = min(results_in(texel), ivec4(u_last));
    ivec4 row = divided(part, u_parts);
    ivec4 along = (part - row * u_parts.x) * u_chunk;
    ivec4 first = row * u_length.x + along;
    ivec4 end = first + min(ivec4(u_chunk), u_length.x - along);
    State totals = neutral();
    // With u_zero, or the compiler would unroll this and compile the operand four times.
    for (int lane = u_zero; lane < 4; lane++) {
        State total = neutral();
        for (int at = (first.x >> 2) + thread; at * 4 < end.x; at += threads) {
            ivec4 index = at * 4 + LANE_OFFSETS;
            bvec4 inside = both(ge(index, first.xxxx), lt(index, end.xxxx));
            total = merge(total, pick(inside, load(at, lane), neutral()));
        }
        totals = pick(eq(LANE_OFFSETS, ivec4(lane)), across_lanes(total), totals);
        first = first.yzwx;
        end = end.yzwx;
    }
    return totals;
}
