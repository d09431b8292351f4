// Attention with no workgroups, for a block of strips at a time, in three stages: the block's terms,
// their sums, and the result in its own order. Each row of a strip has a render target.
//
// With PARTS, several invocations share out the lines that a strip sees, and the last stage merges
// their sums. Those lie as `store_sum` puts them, so that stage serves workgroups too.

#include "kernels/attention_registers.glsl"

uniform ivec2 u_block;  // its first strip, and how many it has
uniform ivec4 u_term_texels;  // divisors: the texels in a row of terms,
uniform ivec4 u_part_texels;  // those in a part's row of sums,
uniform ivec4 u_result_texels;  // those in a row of the result,
uniform ivec4 u_owns;  // and its rows in a matrix

// Spare texels of a render target are sent past the last matrix.
void go_to_strip_of_block(int strip) { go_to_strip(strip < u_block.y ? u_block.x + strip : u_strips.x * u_counts.z, ROWS); }

#if STAGE == 0
void kernel(ivec2 position) {
    int strip = texel_at(position);
    int first = take_remainder(strip, u_term_texels) * LANES;
    go_to_strip_of_block(strip);
    Rows terms = compute_terms(first, first >= seen.x && first < seen.y);
    STORE_ROWS(position, terms);
}
#elif STAGE == 1
void kernel(ivec2 position) {
    int strip = texel_at(position);
    int column = take_remainder(strip, u_part_texels), part = take_remainder(strip, u_parts);
    go_to_strip_of_block(strip);
    keep_part(part, LANES);
    first_term_texel = strip * u_term_texels.x;
    sum_lines(column);
    Rows results;
    for (int row = 0; row < ROWS; row++) {
#if PARTS
        V statistic = select(B(column == u_texels.z), alike(peaks.of[row]), alike(totals.of[row]));
        results.of[row] = select(B(column < u_texels.z), sums[0].of[row], statistic);
#else
        results.of[row] = finished(sums[0].of[row], peaks.of[row], totals.of[row], column);
#endif
    }
    STORE_ROWS(position, results);
}
#else
V merged_parts(int strip, int row, int column) {
    V sum = V(0), peak = LOWEST, total = V(0);
    for (int part = 0; part < u_parts.x; part++) {
        int start = (strip * u_parts.x + part) * u_part_texels.x;
#if ONLINE
        V part_peak = alike(read_row(row, start + u_texels.z));
        V shrink = raise_peak(peak, part_peak), weight = alike(decay(part_peak - peak));
        total = alike(total) * shrink + alike(read_row(row, start + u_texels.z + 1)) * weight;
        sum = sum * shrink + read_row(row, start + column) * weight;
#else
        sum += read_row(row, start + column);
#endif
    }
    return finished(sum, peak, total, column);
}

void kernel(ivec2 position) {
    int texel = texel_at(position), number = texel;
    int column = take_remainder(number, u_result_texels), own_line = take_remainder(number, u_owns);
    int strip = number * u_strips.x + int(uint(own_line) / uint(ROWS)) - u_block.x, row = own_line & (ROWS - 1);
    V value = V(0);
    if (strip >= 0 && strip < u_block.y) {
#if PARTS
        value = merged_parts(strip, row, column);
#else
        value = read_row(row, strip * u_part_texels.x + column);
#endif
    }
#if FOLLOWS
    value = select(B(strip < 0), earlier(texel), value);
#endif
    store0(position, value);
}
#endif
