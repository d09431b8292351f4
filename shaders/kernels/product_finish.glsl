// Reads a product's tiles, whose texels each lie in one of TARGETS textures, and adds their parts.

#include "kernels/product_grid.glsl"
#include "kernels/product_numbers.glsl"
#include "lib/index.glsl"

uniform ivec4 u_rows;  // a divisor
uniform ivec3 u_tiles;  // tiles across, tiles down, parts
uniform ivec2 u_strides;  // from a tile to the next, and from a part to the next

// The targets have one shape.
V from_target(int target, int texel) {
    V value = ZERO;
    if (target == 0) value = read0(texel);
#if TARGETS > 1
    if (target == 1) value = read1(texel);
#endif
#if TARGETS > 2
    if (target == 2) value = read2(texel);
    if (target == 3) value = read3(texel);
#endif
#if TARGETS > 4
    if (target == 4) value = read4(texel);
    if (target == 5) value = read5(texel);
    if (target == 6) value = read6(texel);
    if (target == 7) value = read7(texel);
#endif
    return value;
}

V sums_of(int matrix_row, int row_texel) {
    int matrix = matrix_row;
    uint row = uint(take_remainder(matrix, u_rows)), texel = uint(row_texel);
    uint rows = uint(TILE_ROWS), texels = uint(TILE_TEXELS);
    int tile = (matrix * u_tiles.y + int(row / rows)) * u_tiles.x + int(texel / texels);
    int target = int(row % rows * texels + texel % texels);
    V total = ZERO;
    int part = 0;
    do {
        total = plus(total, from_target(target, tile_texel(tile * u_strides.x + part * u_strides.y)));
    } while (++part < u_tiles.z);
    return total;
}
