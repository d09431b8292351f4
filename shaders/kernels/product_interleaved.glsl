// Sums one part of a tile of one texel. Neighbouring invocations take the steps of one sum in turn,
// so that together they read neighbouring texels, which a GPU fetches in one piece.

void sum_tile(Tile tile) {
    LeftLines row = left_lines(tile.matrix, tile.row);
    RightLines columns = right_lines(tile.matrix, tile.column * LANES);
    clear_sums();
    for (int term = tile.begin; term < tile.end; term += u_parts.x * LANES) {
        Block a = left_block(left_run(row, term), 0), b = right_block(right_run(columns, term), 0);
#if RAGGED
        a = cut_off(a, tile.end - term);
        b = cut_off(b, tile.end - term);
#endif
        sums[0] = with_products(sums[0], a, b);
    }
}
