// Gathers the render targets of a tiled product into rows of whole texels.

#include "lib/index.glsl"

// The table u_result holds divisors: texels in a row, rows
uniform ivec2 u_tiles;  // across and down

void kernel(ivec2 position) {
    int matrix = texel_at(position);
    uint column = uint(take_remainder(matrix, u_result(0)));
    uint row = uint(take_remainder(matrix, u_result(1)));
    int tile = (matrix * u_tiles.y + int(row / TILE_ROWS)) * u_tiles.x + int(column / TILE_TEXELS);
    int wanted = int(row % TILE_ROWS * TILE_TEXELS + column % TILE_TEXELS);
    V value = V(0);
    if (wanted == 0) value = target0(tile);
    if (wanted == 1) value = target1(tile);
    if (wanted == 2) value = target2(tile);
    if (wanted == 3) value = target3(tile);
#if TARGETS > 4
    if (wanted == 4) value = target4(tile);
    if (wanted == 5) value = target5(tile);
    if (wanted == 6) value = target6(tile);
    if (wanted == 7) value = target7(tile);
#endif
    store0(position, value);
}
