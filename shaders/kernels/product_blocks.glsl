// What the tiled products share. A block is LANES texels, so a square of elements.
// In a factor's block a texel is one term and its lanes are lines. In a block of sums a texel is
// one row. An invocation sums ROW_BLOCKS by COLUMN_BLOCKS of them, BLOCKS in all.
// Each loop over an array runs for the array's whole length, which makes compilers unroll it and
// keep the array in registers.

#include "kernels/product_numbers.glsl"
#include "lib/index.glsl"

// Divisors, which take a tile's number apart.
uniform ivec4 u_strip;  // tiles down a strip
uniform ivec4 u_across;  // tiles across the result
uniform ivec4 u_strips;
uniform ivec4 u_matrices;
#if INTERLEAVED
uniform ivec4 u_parts;
#endif

uniform ivec4 u_sizes;  // rows, texels in a row, matrices, parts
uniform ivec2 u_inner;  // the terms in a part, or if INTERLEAVED in a stretch; and in the whole sum

#if LANES == 4
struct Block { V x; V y; V z; V w; };

#define IN_TEXELS(index) ((index) >> 2)

Block zero_block() { return Block(ZERO, ZERO, ZERO, ZERO); }

V texel_of(Block b, int at) { return select(B(at < 2), select(B(at == 0), b.x, b.y), select(B(at == 2), b.z, b.w)); }

Block transposed(Block b) {
    return Block(
        from_each(b.x, b.y, b.z, b.w, .x), from_each(b.x, b.y, b.z, b.w, .y),
        from_each(b.x, b.y, b.z, b.w, .z), from_each(b.x, b.y, b.z, b.w, .w));
}

// `b`, with zeros after its first `terms` terms.
Block cut_off(Block b, int terms) {
    return Block(
        select(B(terms > 0), b.x, ZERO), select(B(terms > 1), b.y, ZERO),
        select(B(terms > 2), b.z, ZERO), select(B(terms > 3), b.w, ZERO));
}

// Four products are added to each other first, so that the large sum is rounded less often.
#define TERM(a, b, term, row) times(swizzled(a.term, row), b.term)
#define ROW_SUM(a, b, row) plus(plus(plus(TERM(a, b, x, row), TERM(a, b, y, row)), TERM(a, b, z, row)), TERM(a, b, w, row))

Block with_products(Block sum, Block a, Block b) {
    return Block(
        plus(sum.x, ROW_SUM(a, b, .x)), plus(sum.y, ROW_SUM(a, b, .y)),
        plus(sum.z, ROW_SUM(a, b, .z)), plus(sum.w, ROW_SUM(a, b, .w)));
}

// The same for a single term.
Block with_product(Block sum, V a, V b) {
    return Block(
        sum.x + swizzled(a, .x) * b, sum.y + swizzled(a, .y) * b,
        sum.z + swizzled(a, .z) * b, sum.w + swizzled(a, .w) * b);
}

Block added(Block a, Block b) { return Block(a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w); }
#else
struct Block { V x; };

#define IN_TEXELS(index) (index)

Block zero_block() { return Block(ZERO); }
V texel_of(Block b, int at) { return b.x; }
Block transposed(Block b) { return b; }
Block cut_off(Block b, int terms) { return Block(select(terms > 0, b.x, ZERO)); }
Block with_products(Block sum, Block a, Block b) { return Block(plus(sum.x, times(a.x, b.x))); }
Block with_product(Block sum, V a, V b) { return Block(sum.x + a * b); }
Block added(Block a, Block b) { return Block(a.x + b.x); }
#endif

// Which tile of which part of which matrix, and the terms that it sums: none if it is a spare one.
struct Tile { int column; int row; int matrix; int part; int begin; int end; };

Tile tile_at(int number) {
    Tile tile;
#if INTERLEAVED
    tile.part = take_remainder(number, u_parts);
#endif
    tile.row = take_remainder(number, u_strip);
    tile.column = take_remainder(number, u_across);
    tile.row += take_remainder(number, u_strips) * u_strip.x;
    tile.matrix = take_remainder(number, u_matrices);
#if INTERLEAVED
    tile.begin = tile.part * u_inner.x;
    tile.end = number == 0 ? u_inner.y : 0;
#else
    tile.part = min(number, u_sizes.w);
    tile.begin = tile.part * u_inner.x;
    tile.end = min(tile.begin + u_inner.x, u_inner.y);
#endif
    return tile;
}

Block sums[BLOCKS];

void clear_sums() {
    for (int at = 0; at < BLOCKS; at++) sums[at] = zero_block();
}

// The invocation's texels of sums, counted along its rows.
V sum_at(int at) {
    int row = at / COLUMN_BLOCKS;
    return texel_of(sums[row / LANES * COLUMN_BLOCKS + at % COLUMN_BLOCKS], row % LANES);
}
