// A vector times a matrix, in one launch. Neighbouring threads take the stretches of a texel's sums
// in turn, and add up their parts in shared memory. The parts are a power of two.

#include "kernels/product_registers.glsl"

shared V parts[THREADS];

void kernel(int group, int thread) {
    Tile tile = tile_at(group * THREADS + thread);
    sum_tile(tile);
    V total = sum_at(0);
    for (int upper = u_parts.x / 2; upper > 0; upper /= 2) {
        if (tile.part >= upper && tile.part < 2 * upper) parts[thread] = total;
        synchronize();
        if (tile.part < upper) total = plus(total, parts[thread + upper]);
    }
    int texel = tile.matrix * u_sizes.y + tile.column;
    if (tile.part == 0 && tile.end > 0) store0(position_of(texel), epilogue(texel, total));
}
