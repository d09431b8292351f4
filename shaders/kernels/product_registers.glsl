// Sums one tile in registers, straight from the factors' textures.

#if RUNS
uniform ivec4 u_run;  // divides by the terms in a run
#endif

LeftLines tile_rows[ROW_BLOCKS];
RightLines tile_columns[COLUMN_BLOCKS];
LeftRun row_runs[ROW_BLOCKS];
RightRun column_runs[COLUMN_BLOCKS];

// Adds the products that lie `steps` into the runs, of which `terms` are left.
void sum_step(int steps, int terms) {
    Block a[ROW_BLOCKS];
    Block b[COLUMN_BLOCKS];
    for (int at = 0; at < COLUMN_BLOCKS; at++) b[at] = right_block(column_runs[at], steps);
    for (int at = 0; at < ROW_BLOCKS; at++) a[at] = left_block(row_runs[at], steps);
#if RAGGED
    for (int at = 0; at < COLUMN_BLOCKS; at++) b[at] = cut_off(b[at], terms);
    for (int at = 0; at < ROW_BLOCKS; at++) a[at] = cut_off(a[at], terms);
#endif
    for (int at = 0; at < BLOCKS; at++) {
        sums[at] = with_products(sums[at], a[at / COLUMN_BLOCKS], b[at % COLUMN_BLOCKS]);
    }
}

// Adds the products from `term` up to `end`, which lie in one run.
void sum_run(int term, int end) {
    for (int at = 0; at < ROW_BLOCKS; at++) row_runs[at] = left_run(tile_rows[at], term);
    for (int at = 0; at < COLUMN_BLOCKS; at++) column_runs[at] = right_run(tile_columns[at], term);
    int steps = 0;
    // With the test at the end, since llvmpipe runs the body once more after one at the start fails.
    do {
#if IN_PAIRS
        // A texel of 4-bit weights serves two steps.
        for (int at = 0; at < COLUMN_BLOCKS; at++) right_fetch(column_runs[at], steps);
        sum_step(steps++, LANES);
        for (int at = 0; at < COLUMN_BLOCKS; at++) right_shift(column_runs[at]);
        term += LANES;
#endif
        sum_step(steps++, end - term);
        term += LANES;
    } while (term < end);
}

void sum_tile(Tile tile) {
    for (int at = 0; at < ROW_BLOCKS; at++) {
        tile_rows[at] = left_lines(tile.matrix, tile.row * OWN_ROWS + at * LANES);
    }
    for (int at = 0; at < COLUMN_BLOCKS; at++) {
        tile_columns[at] = right_lines(tile.matrix, (tile.column * COLUMN_BLOCKS + at) * LANES);
    }
    clear_sums();
#if INTERLEAVED
    // Neighbouring invocations take the stretches of one sum in turn, so that together they read
    // neighbouring texels, which a GPU fetches in one piece.
    for (int term = tile.begin; term < tile.end; term += u_parts.x * u_inner.x) {
        sum_run(term, min(term + u_inner.x, tile.end));
    }
#elif RUNS
    int term = tile.begin;
    do {
        int run = term;
        int end = min(term - take_remainder(run, u_run) + u_run.x, tile.end);
        sum_run(term, end);
        term = end;
    } while (term < tile.end);
#else
    sum_run(tile.begin, tile.end);
#endif
}
