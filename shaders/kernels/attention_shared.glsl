// Each workgroup computes one strip, for GPUs. No score leaves the workgroup.
//
// It walks the other lines in tiles. Threads stand in a grid: each finds ROWS texels of a tile's
// terms, shares them, and then adds up ROWS by COLUMNS texels of the result.

#include "kernels/attention.glsl"

uniform ivec4 u_across;  // a divisor: the workgroups that share out a strip's columns

const int HEIGHT = ROWS * THREADS / ACROSS;  // own lines in a strip
const int TILE = ACROSS * LANES;  // other lines
const int DEPTH = ACROSS / 2;  // texels along a sum that are in shared memory at once
// The spare texel puts threads that write different depths in different banks.
const int STRIDE = max(HEIGHT, TILE) + 1;

// Texels of both factors of the scores, and after them the tile's terms.
shared V staged[ACROSS * STRIDE];
shared V staged_values[DEPTH * LANES * ACROSS];
shared float partial[ACROSS * (HEIGHT + 1)];  // each thread's share of a row's peak or total

int first_row;  // of this thread's, in the strip
int across;

// Neighbouring threads read neighbouring texels of this.
V staged_other(int line, int depth) { return staged[(DEPTH + depth) * STRIDE + line * ACROSS + across]; }
V staged_value(int line, int depth) { return staged_values[(depth * LANES + line) * ACROSS + across]; }

V factor_at(bool of_slopes, bool is_own, int line, int texel) {
#if SLOPES
    if (of_slopes && is_own) return own_slope_at(line, texel);
    if (of_slopes) return other_slope_at(line, texel);
#endif
    if (is_own) return own_at(line, texel);
    return other_at(line, texel);
}

// The dot products of the strip with the tile from `first`, in lines of so many `texels`.
Rows dot_products(bool of_slopes, int texels, int first, int thread) {
    Rows products = in_each_row(V(0));
    int own_depth = thread & (DEPTH - 1), first_line = int(uint(thread) / uint(DEPTH));
    for (int start = 0; start < texels; start += DEPTH) {
        synchronize();
        for (int turn = 0; turn < max(HEIGHT * DEPTH / THREADS, 1); turn++) {
            int line = first_line + turn * (THREADS / DEPTH);
            staged[own_depth * STRIDE + line] = factor_at(of_slopes, true, first_own + line, start + own_depth);
        }
        for (int turn = 0; turn < TILE * DEPTH / THREADS; turn++) {
            int line = first_line + turn * (THREADS / DEPTH), place = (line & (LANES - 1)) * ACROSS + line / LANES;
            staged[(DEPTH + own_depth) * STRIDE + place] = factor_at(of_slopes, false, first + line, start + own_depth);
        }
        synchronize();
        for (int depth = 0; depth < min(DEPTH, texels - start); depth++) {
            Square others = transposed(SQUARE(staged_other, 0, depth));
            for (int row = 0; row < ROWS; row++) products.of[row] += times(staged[depth * STRIDE + first_row + row], others);
        }
    }
    return products;
}

// The greatest or the sum of the values that the threads across hold for each row.
Rows across_group(Rows shares, bool is_sum) {
    for (int row = 0; row < ROWS; row++) partial[across * (HEIGHT + 1) + first_row + row] = first_lane(shares.of[row]);
    synchronize();
    Rows combined = in_each_row(select(B(is_sum), V(0), LOWEST));
    for (int at = u_zero; at < ACROSS; at++) {
        for (int row = 0; row < ROWS; row++) {
            V share = V(partial[at * (HEIGHT + 1) + first_row + row]);
            combined.of[row] = select(B(is_sum), combined.of[row] + share, greater(combined.of[row], share));
        }
    }
    return combined;
}

// The tile's terms times its values. These sums are apart from the strip's, to round less.
Rows weighted_values(int first, int column, int thread) {
    Rows sums = in_each_row(V(0));
    for (int start = u_zero; start < ACROSS; start += DEPTH) {
        synchronize();
        for (int turn = 0; turn < DEPTH * TILE / THREADS; turn++) {
            int line = int(uint(thread) / uint(ACROSS)) + turn * (THREADS / ACROSS);
            staged_values[line * ACROSS + across] = seen_values_at(first + start * LANES + line, column);
        }
        synchronize();
        // With u_zero this stays a loop. Unrolled, its reads are moved up and take every register.
        for (int depth = u_zero; depth < DEPTH; depth++) {
            Square lines = SQUARE(staged_value, 0, depth);
            for (int row = 0; row < ROWS; row++) sums.of[row] += times(staged[(start + depth) * STRIDE + first_row + row], lines);
        }
    }
    return sums;
}

void kernel(int group, int thread) {
    across = thread & (ACROSS - 1);
    first_row = int(uint(thread) / uint(ACROSS)) * ROWS;
    int strip = group;
    int first_column = take_remainder(strip, u_across) * COLUMNS * ACROSS + across;
    int part = take_remainder(strip, u_parts);
#if !BY_KEY
    strip = u_strips.x * u_counts.z - 1 - strip;  // the last queries see the most, so start early
#endif
    go_to_strip(strip, HEIGHT);
    keep_part(part, TILE);
    Rows sums[COLUMNS];
    for (int column = 0; column < COLUMNS; column++) sums[column] = in_each_row(V(0));
    Rows peaks = in_each_row(LOWEST), totals = in_each_row(V(0)), shrink = in_each_row(V(1));
    for (int first = seen.x; first < seen.y; first += TILE) {
        Rows terms = dot_products(false, u_texels.x, first, thread), slopes = terms;
#if SLOPES
        slopes = dot_products(true, u_texels.y, first, thread);
#endif
        for (int row = 0; row < ROWS; row++) {
            terms.of[row] = terms_from(terms.of[row], slopes.of[row], first_own + first_row + row, first + across * LANES);
        }
#if ONLINE
        Rows greatest;
        for (int row = 0; row < ROWS; row++) greatest.of[row] = greatest_lane(terms.of[row]);
        greatest = across_group(greatest, false);
        for (int row = 0; row < ROWS; row++) {
            shrink.of[row] = softmax_step(terms.of[row], greatest.of[row], peaks.of[row], totals.of[row]);
        }
#else
        synchronize();
#endif
#if VALUES
        for (int row = 0; row < ROWS; row++) staged[across * STRIDE + first_row + row] = terms.of[row];
        for (int column = 0; column < COLUMNS; column++) {
            Rows added = weighted_values(first, first_column + column * ACROSS, thread);
            for (int row = 0; row < ROWS; row++) sums[column].of[row] = sums[column].of[row] * shrink.of[row] + added.of[row];
        }
#endif
    }
#if ONLINE
    synchronize();
    totals = across_group(totals, true);
#endif
    for (int column = 0; column < COLUMNS; column++) {
        for (int row = 0; row < ROWS; row++) {
            store_sum(first_own + first_row + row, part, first_column + column * ACROSS, column == 0, sums[column].of[row], peaks.of[row], totals.of[row]);
        }
    }
}
