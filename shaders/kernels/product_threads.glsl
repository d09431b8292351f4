// Each thread sums one tile, for a driver whose shared memory is no faster than its textures.

#include "kernels/product_registers.glsl"
#include "kernels/product_store.glsl"

void kernel(int group, int thread) {
    Tile tile = tile_at(group * THREADS + thread);
    sum_tile(tile);
    store_sums(tile, ivec2(tile.row * ROW_BLOCKS, tile.column * COLUMN_BLOCKS), 1);
}
