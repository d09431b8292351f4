// A radix's pass, in which each invocation gives one texel.

uniform ivec4 u_frequencies;  // of a line after this pass, as a divisor

void kernel(ivec2 position) {
    I index = lane_numbers(texel_at(position));
    I row = divided(index, u_run);
    I line = axis_quotient(row, u_frequencies);
    I k = row - line * u_frequencies.x;
    I earlier_row = line * u_done.x + k - divided(k, u_done) * u_done.x;
    store_scaled(position, combined(index + (earlier_row * RADIX - row) * u_run.x, k));
}
