// A tile a workgroup, for GPUs.
//
// In each round every thread fetches one block of each factor into shared memory, from which all
// of them multiply. A round's products have sums of their own, which keeps rounding errors small
// at one fused multiply-add a product.

#include "kernels/product_store.glsl"

const int TILE_BLOCKS = THREADS_ACROSS;  // each way
const int DEPTH = THREADS / TILE_BLOCKS;  // blocks along the sum, in a round
// The spare texel puts threads that write different depths in different banks.
const int DEPTH_STRIDE = LANES * TILE_BLOCKS + 1;

shared V left_shared[DEPTH * DEPTH_STRIDE];
shared V right_shared[DEPTH * DEPTH_STRIDE];

// The (line, depth) of the block that a thread fetches. Neighbouring threads fetch neighbouring texels.
ivec2 fetched_by(int thread, bool by_term) {
    uint number = uint(thread), depth = uint(DEPTH), blocks = uint(TILE_BLOCKS);
    return by_term ? ivec2(number / depth, number % depth) : ivec2(number % blocks, number / blocks);
}

int shared_index(int line, int depth, int term) {
    return depth * DEPTH_STRIDE + term * TILE_BLOCKS + line;
}

void multiply_shared(ivec2 place) {
    Block round_sums[ROW_BLOCKS];
    for (int at = 0; at < ROW_BLOCKS; at++) round_sums[at] = zero_block();
    // With u_zero this stays a loop. Unrolled, its reads are moved up and take every register.
    for (int depth = u_zero; depth < DEPTH; depth++) {
        for (int term = 0; term < LANES; term++) {
            V b = right_shared[shared_index(place.y, depth, term)];
            for (int at = 0; at < ROW_BLOCKS; at++) {
                V a = left_shared[shared_index(place.x + at * THREADS_DOWN, depth, term)];
                round_sums[at] = with_product(round_sums[at], a, b);
            }
        }
    }
    for (int at = 0; at < ROW_BLOCKS; at++) sums[at] = added(sums[at], round_sums[at]);
}

void kernel(int group, int thread) {
    Tile tile = tile_at(group);
    ivec2 corner = ivec2(tile.row, tile.column) * TILE_BLOCKS;
    ivec2 place = ivec2(uint(thread) / uint(THREADS_ACROSS), uint(thread) % uint(THREADS_ACROSS));
    ivec2 left = fetched_by(thread, bool(LEFT_BY_TERM));
    ivec2 right = fetched_by(thread, bool(RIGHT_BY_TERM));
    LeftLines rows = left_lines(tile.matrix, (corner.x + left.x) * LANES);
    RightLines columns = right_lines(tile.matrix, (corner.y + right.x) * LANES);
    clear_sums();
    for (int first = tile.begin; first < tile.end; first += DEPTH * LANES) {
        int left_term = first + left.y * LANES, right_term = first + right.y * LANES;
        Block a = cut_off(left_block(left_run(rows, left_term), 0), tile.end - left_term);
        Block b = cut_off(right_block(right_run(columns, right_term), 0), tile.end - right_term);
        barrier();  // only now, so that the fetches overlap the other threads' last round
        for (int term = 0; term < LANES; term++) {
            left_shared[shared_index(left.x, left.y, term)] = texel_of(a, term);
            right_shared[shared_index(right.x, right.y, term)] = texel_of(b, term);
        }
        memoryBarrierShared();
        barrier();
        multiply_shared(place);
    }
    store_sums(tile, corner + place, THREADS_DOWN);
}
