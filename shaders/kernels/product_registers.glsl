// Sums one tile in registers, straight from the factors' textures.

void sum_tile(Tile tile) {
    I rows[ROW_BLOCKS];
    I columns[COLUMN_BLOCKS];
#define FIND_ROWS(at) rows[at] = left_texels(tile.matrix, tile.row * ROW_BLOCKS + at);
#define FIND_COLUMNS(at) columns[at] = right_texels(tile.matrix, tile.column * COLUMN_BLOCKS + at);
    EACH_ROW(FIND_ROWS)
    EACH_COLUMN(FIND_COLUMNS)
    clear_sums();
    for (int term = tile.begin; term < tile.end; term += LANES) {
#define READ(at) right_blocks[at] = right_block(columns[at], term);
#define MULTIPLY(at) add_products(at, left_block(rows[at], term));
        EACH_COLUMN(READ)
        EACH_ROW(MULTIPLY)
    }
}
