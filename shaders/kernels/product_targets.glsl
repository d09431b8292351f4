// Each fragment sums one tile, with a render target for each of its texels.

#include "kernels/product_grid.glsl"
#include "kernels/product_registers.glsl"

#if !ALIGNED
// A tile is one texel, and product_rows.glsl sums each that a texel of the result overlaps.
V sums_of(int row, int texel) {
    int matrix = row, row_in_matrix = take_remainder(matrix, u_strips);  // a strip is one row
    sum_tile(Tile(texel, row_in_matrix, matrix, 0, 0, u_inner.y));
    return sum_at(0);
}
#else
void kernel(ivec2 position) {
    int tile = tile_number(position);
    sum_tile(tile_at(tile));
    store0(position, epilogue(tile, sum_at(0)));
#if TARGETS > 1
    store1(position, sum_at(1));
#endif
#if TARGETS > 2
    store2(position, sum_at(2));
    store3(position, sum_at(3));
#endif
#if TARGETS > 4
    store4(position, sum_at(4));
    store5(position, sum_at(5));
    store6(position, sum_at(6));
    store7(position, sum_at(7));
#endif
}
#endif
