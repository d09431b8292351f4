// Writes an invocation's sums to their places in the result, whose rows are whole texels.

const int OWN_TEXELS = OWN_ROWS * COLUMN_BLOCKS;

// The sums start at the block `first`, as (row, column). Their blocks are `spacing` apart.
void store_sums(Tile tile, ivec2 first, int spacing) {
    V waiting[OWN_TEXELS];
    for (int at = 0; at < OWN_TEXELS; at++) waiting[at] = sum_at(at);
    int matrix = tile.part * u_sizes.z + tile.matrix;
    // With u_zero this stays a loop, so the epilogue is compiled for one row only. Registers cannot
    // be indexed, so the rows move up instead.
    for (int own = u_zero; own < OWN_ROWS; own++) {
        int row = (first.x + int(uint(own) / uint(LANES)) * spacing) * LANES + (own & (LANES - 1));
        V row_sums[COLUMN_BLOCKS];
        for (int at = 0; at < COLUMN_BLOCKS; at++) row_sums[at] = waiting[at];
        for (int at = 0; at < OWN_TEXELS - COLUMN_BLOCKS; at++) waiting[at] = waiting[at + COLUMN_BLOCKS];
        int columns = tile.part < u_sizes.w && row < u_sizes.x ? u_sizes.y - first.y : 0;
        int texel = (matrix * u_sizes.x + row) * u_sizes.y + first.y;
        for (int at = 0; at < COLUMN_BLOCKS; at++) {
            int along = at * spacing;
            if (along < columns) store0(position_of(texel + along), epilogue(texel + along, row_sums[at]));
        }
    }
}
