// A tile a workgroup of SIDE by SIDE threads, for GPUs.
//
// In each round every thread fetches one block of each factor into shared memory, from which all
// of them multiply. The next round's fetches are issued first, to overlap the arithmetic.

const int TILE_BLOCKS = SIDE * ROW_BLOCKS;  // each way
const int DEPTH = SIDE * SIDE / TILE_BLOCKS;  // blocks along the sum, in a round

// Neighbouring threads read neighbouring texels, so that they use different banks.
shared V left_shared[DEPTH * LANES][TILE_BLOCKS];
shared V right_shared[DEPTH * LANES][TILE_BLOCKS];

#define PUT(at, texel) \
    left_shared[depth * LANES + at][line] = term < tile.end ? a.texel : V(0); \
    right_shared[depth * LANES + at][line] = term < tile.end ? b.texel : V(0);
#define GET_LEFT(at, texel) block.texel = left_shared[depth * LANES + at][line];
#define GET_RIGHT(at, texel) block.texel = right_shared[depth * LANES + at][line];

Block shared_left(int depth, int line) {
    Block block;
    EACH_TEXEL(GET_LEFT)
    return block;
}

Block shared_right(int depth, int line) {
    Block block;
    EACH_TEXEL(GET_RIGHT)
    return block;
}

void multiply_shared(ivec2 place) {
    for (int depth = 0; depth < DEPTH; depth++) {
#define READ(at) right_blocks[at] = shared_right(depth, place.y + at * SIDE);
#define MULTIPLY(at) add_products(at, shared_left(depth, place.x + at * SIDE));
        EACH_COLUMN(READ)
        EACH_ROW(MULTIPLY)
    }
}

void kernel(int group, int thread) {
    Tile tile = tile_at(group);
    ivec2 corner = ivec2(tile.row, tile.column) * TILE_BLOCKS;
    ivec2 place = ivec2(thread / SIDE, thread % SIDE);
    int line = thread % TILE_BLOCKS, depth = thread / TILE_BLOCKS;
    I rows = left_texels(tile.matrix, corner.x + line);
    I columns = right_texels(tile.matrix, corner.y + line);
    int term = tile.begin + depth * LANES;
    Block a = left_block(rows, term), b = right_block(columns, term);
    clear_sums();
    for (int first = tile.begin; first < tile.end; first += DEPTH * LANES) {
        EACH_TEXEL(PUT)
        memoryBarrierShared();
        barrier();
        term += DEPTH * LANES;
        a = left_block(rows, term);
        b = right_block(columns, term);
        multiply_shared(place);
        barrier();
    }
    store_sums(tile, corner + place, SIDE);
}
