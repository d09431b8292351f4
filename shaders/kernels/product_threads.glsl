// A tile a thread, with no shared memory, which a software renderer reads no faster than a texture.

void kernel(int group, int thread) {
    Tile tile = tile_at(group * THREADS + thread);
    sum_tile(tile);
    store_sums(tile, ivec2(tile.row * ROW_BLOCKS, tile.column * COLUMN_BLOCKS), 1);
}
