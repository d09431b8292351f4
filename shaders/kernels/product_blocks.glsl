// What the tiled products share. A block is LANES texels, so a square of elements.
// In a factor's block a texel is one term and its lanes are lines; in a block of sums a texel is
// one row. An invocation sums ROW_BLOCKS by COLUMN_BLOCKS of them.
// EACH_ROW and EACH_COLUMN stand in for loops, since only constant indices stay in registers.

#include "lib/index.glsl"

// The table u_tiles holds divisors: tiles down a strip, tiles across, strips, matrices
uniform ivec4 u_sizes;  // rows, texels in a row, matrices, parts
uniform ivec2 u_inner;  // the terms in a part, and in the whole sum

#if ROW_BLOCKS == 1
#define EACH_ROW(F) F(0)
#elif ROW_BLOCKS == 2
#define EACH_ROW(F) F(0) F(1)
#elif ROW_BLOCKS == 4
#define EACH_ROW(F) F(0) F(1) F(2) F(3)
#endif
#if COLUMN_BLOCKS == 1
#define EACH_COLUMN(F) F(0)
#elif COLUMN_BLOCKS == 2
#define EACH_COLUMN(F) F(0) F(1)
#elif COLUMN_BLOCKS == 4
#define EACH_COLUMN(F) F(0) F(1) F(2) F(3)
#endif

#if LANES == 4
struct Block { V x; V y; V z; V w; };
#define ZERO_BLOCK Block(V(0), V(0), V(0), V(0))
#define FETCH_BLOCK(factor, at) Block(factor(at.x), factor(at.y), factor(at.z), factor(at.w))
#define IN_TEXELS(index) ((index) >> 2)
#define EACH_TEXEL(F) F(0, x) F(1, y) F(2, z) F(3, w)

Block transposed(Block b) {
    return Block(
        V(b.x.x, b.y.x, b.z.x, b.w.x), V(b.x.y, b.y.y, b.z.y, b.w.y),
        V(b.x.z, b.y.z, b.z.z, b.w.z), V(b.x.w, b.y.w, b.z.w, b.w.w));
}

#define ADD_ROW(at, row) sum.row += a.x.row * b.x + a.y.row * b.y + a.z.row * b.z + a.w.row * b.w;
#else
struct Block { V x; };
#define ZERO_BLOCK Block(V(0))
#define FETCH_BLOCK(factor, at) Block(factor(at))
#define IN_TEXELS(index) (index)
#define EACH_TEXEL(F) F(0, x)

Block transposed(Block b) { return b; }

#define ADD_ROW(at, row) sum.x += a.x * b.x;
#endif

// A factor's texels hold neighbouring terms or neighbouring lines; its block has four of the other.
#define LINES_OF(by_term, indices) IN_TEXELS(by_term ? (indices) : I(first_lane(indices)))
#define TERMS_OF(by_term, indices) IN_TEXELS(by_term ? I(first_lane(indices)) : (indices))

// Where a block of lines starts, in texels.
I left_texels(int matrix, int block) {
    return LINES_OF(LEFT_BY_TERM, first_lane(left_batch(matrix)) + left_lines(block * LANES));
}

I right_texels(int matrix, int block) {
    return LINES_OF(RIGHT_BY_TERM, first_lane(right_batch(matrix)) + right_lines(block * LANES));
}

Block left_block(I lines, int term) {
    I at = lines + TERMS_OF(LEFT_BY_TERM, left_inner(term));
    Block block = FETCH_BLOCK(left, at);
    if (LEFT_BY_TERM) block = transposed(block);
    return block;
}

Block right_block(I lines, int term) {
    I at = lines + TERMS_OF(RIGHT_BY_TERM, right_inner(term));
    Block block = FETCH_BLOCK(right, at);
    if (RIGHT_BY_TERM) block = transposed(block);
    return block;
}

// Which tile of which part of which matrix, and the terms that it sums: none if it is a spare one.
struct Tile { int column; int row; int matrix; int part; int begin; int end; };

Tile tile_at(int number) {
    Tile tile;
    tile.row = take_remainder(number, u_tiles(0));
    tile.column = take_remainder(number, u_tiles(1));
    tile.row += take_remainder(number, u_tiles(2)) * u_tiles(0).x;
    tile.matrix = take_remainder(number, u_tiles(3));
    tile.part = min(number, u_sizes.w);
    tile.begin = tile.part * u_inner.x;
    tile.end = min(tile.begin + u_inner.x, u_inner.y);
    return tile;
}

Block sums[ROW_BLOCKS * COLUMN_BLOCKS];
Block right_blocks[COLUMN_BLOCKS];
#define SUM(row, column) sums[(row) * COLUMN_BLOCKS + (column)]

void clear_row(int row) {
#define CLEAR(column) SUM(row, column) = ZERO_BLOCK;
    EACH_COLUMN(CLEAR)
}

void clear_sums() {
#define CLEAR_ROW(row) clear_row(row);
    EACH_ROW(CLEAR_ROW)
}

Block with_product(Block sum, Block a, Block b) {
    EACH_TEXEL(ADD_ROW)
    return sum;
}

// Adds the products of `a` with `right_blocks`.
void add_products(int row, Block a) {
#define ADD(column) SUM(row, column) = with_product(SUM(row, column), a, right_blocks[column]);
    EACH_COLUMN(ADD)
}
