// Writes an invocation's sums to their places in the result, whose rows are whole texels.

void store_block(Tile tile, ivec2 block, Block sum) {
    int row = block.x * LANES;
    int first = ((tile.part * u_sizes.z + tile.matrix) * u_sizes.x + row) * u_sizes.y + block.y;
    int rows = tile.part < u_sizes.w && block.y < u_sizes.y ? u_sizes.x - row : 0;
#define STORE(at, texel) if (at < rows) store0(position_of(first + at * u_sizes.y), sum.texel);
    EACH_TEXEL(STORE)
}

void store_row(Tile tile, int row, ivec2 first, int spacing) {
#define STORE_BLOCK(at) store_block(tile, first + spacing * ivec2(row, at), SUM(row, at));
    EACH_COLUMN(STORE_BLOCK)
}

// The sums start at the block `first`, as (row, column), and are `spacing` blocks apart.
void store_sums(Tile tile, ivec2 first, int spacing) {
#define STORE_ROW(row) store_row(tile, row, first, spacing);
    EACH_ROW(STORE_ROW)
}
