// Each thread computes one strip, for a driver whose shared memory is no faster than its textures.

#include "kernels/attention_registers.glsl"

uniform ivec4 u_across;  // a divisor: the threads that share out a strip's columns

void kernel(int group, int thread) {
    int strip = group * THREADS + thread;
    int first_column = take_remainder(strip, u_across) * COLUMNS;
    int part = take_remainder(strip, u_parts);
    go_to_strip(strip, ROWS);
    keep_part(part, LANES);
    sum_lines(first_column);
    for (int column = 0; column < COLUMNS; column++) {
        for (int row = 0; row < ROWS; row++) {
            store_sum(first_own + row, part, first_column + column, column == 0, sums[column].of[row], peaks.of[row], totals.of[row]);
        }
    }
}
