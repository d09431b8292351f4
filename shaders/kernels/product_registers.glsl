// Sums one tile in registers, straight from the factors' textures.

uniform ivec4 u_run;  // divides by the terms in a run

void sum_tile(Tile tile) {
    LeftLines rows[ROW_BLOCKS];
    RightLines columns[COLUMN_BLOCKS];
    for (int at = 0; at < ROW_BLOCKS; at++) {
        rows[at] = left_lines(tile.matrix, tile.row * OWN_ROWS + at * LANES);
    }
    for (int at = 0; at < COLUMN_BLOCKS; at++) {
        columns[at] = right_lines(tile.matrix, (tile.column * COLUMN_BLOCKS + at) * LANES);
    }
    clear_sums();
    int term = tile.begin;
    while (term < tile.end) {
        LeftRun left[ROW_BLOCKS];
        RightRun right[COLUMN_BLOCKS];
        for (int at = 0; at < ROW_BLOCKS; at++) left[at] = left_run(rows[at], term);
        for (int at = 0; at < COLUMN_BLOCKS; at++) right[at] = right_run(columns[at], term);
        int run = term;
        int end = min(term - take_remainder(run, u_run) + u_run.x, tile.end);
        int steps = 0;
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
}
