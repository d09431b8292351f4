// Sums one tile in registers, straight from the factors' textures.

#if RUNS
uniform ivec4 u_run;  // divides by the terms in a run
#endif

LeftLines tile_rows[ROW_BLOCKS];
RightLines tile_columns[COLUMN_BLOCKS];

// Adds the products from `term` up to `end`, which lie in one run.
void sum_run(int term, int end) {
    LeftRun left[ROW_BLOCKS];
    RightRun right[COLUMN_BLOCKS];
    for (int at = 0; at < ROW_BLOCKS; at++) left[at] = left_run(tile_rows[at], term);
    for (int at = 0; at < COLUMN_BLOCKS; at++) right[at] = right_run(tile_columns[at], term);
    int steps = 0;
    // With the test at the end, since llvmpipe runs the body once more after one at the start fails.
    do {
        Block a[ROW_BLOCKS];
        Block b[COLUMN_BLOCKS];
        for (int at = 0; at < COLUMN_BLOCKS; at++) b[at] = right_block(right[at], steps);
        for (int at = 0; at < ROW_BLOCKS; at++) a[at] = left_block(left[at], steps);
#if RAGGED
        for (int at = 0; at < COLUMN_BLOCKS; at++) b[at] = cut_off(b[at], end - term);
        for (int at = 0; at < ROW_BLOCKS; at++) a[at] = cut_off(a[at], end - term);
#endif
        for (int at = 0; at < BLOCKS; at++) {
            sums[at] = with_products(sums[at], a[at / COLUMN_BLOCKS], b[at % COLUMN_BLOCKS]);
        }
        steps++;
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
#if RUNS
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
