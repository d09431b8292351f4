// Each workgroup sums one tile, for GPUs.
//
// In each round every thread fetches one block of each factor into shared memory, from which all
// of them multiply. A round's products have sums of their own, which keeps rounding errors small
// at one fused multiply-add a product.

#include "kernels/product_store.glsl"

const int TILE_BLOCKS = THREADS_ACROSS * COLUMN_BLOCKS;  // each way
const int DEPTH = THREADS / TILE_BLOCKS;  // blocks along the sum, in a round
const int SPACING = 8;  // between a thread's two blocks, down or across

shared V factors[2 * THREADS * LANES];

// The (line, depth) of the block that a thread fetches. Neighbouring threads fetch neighbouring texels.
ivec2 fetched_by(int thread, bool by_term) {
    uint number = uint(thread), depth = uint(DEPTH), blocks = uint(TILE_BLOCKS);
    return by_term ? ivec2(number / depth, number % depth) : ivec2(number % blocks, number / blocks);
}

// Each depth has the lines in another order, so that threads which write them use different banks.
// Padding would do that too, but the large tile already fills the 32 KiB that OpenGL promises.
// All that a thread reads of one depth lies within 1 KiB, which one address reaches on AMD.
int shared_index(int factor, int line, int depth, int term) {
    int own = factor * THREADS * LANES + (line & -2 * SPACING) * LANES + (line & (2 * SPACING - 1));
    return (own ^ (depth * (TILE_BLOCKS * LANES + 1))) + term * 2 * SPACING;
}

// The loop has its test at the end, or AMD's compiler copies all the sums at each turn.
void multiply_shared(ivec2 place) {
    Block round_sums[BLOCKS];
    for (int at = 0; at < BLOCKS; at++) round_sums[at] = zero_block();
    // With u_zero this stays a loop. Unrolled, its reads are moved up and take every register.
    int depth = u_zero;
    do {
        for (int term = 0; term < LANES; term++) {
            int left = shared_index(0, place.x, depth, term), right = shared_index(1, place.y, depth, term);
            V a[ROW_BLOCKS];
            V b[COLUMN_BLOCKS];
            for (int at = 0; at < COLUMN_BLOCKS; at++) b[at] = factors[right + at * SPACING];
            for (int at = 0; at < ROW_BLOCKS; at++) a[at] = factors[left + at * SPACING];
            for (int at = 0; at < BLOCKS; at++) {
                round_sums[at] = with_product(round_sums[at], a[at / COLUMN_BLOCKS], b[at % COLUMN_BLOCKS]);
            }
        }
    } while (++depth < DEPTH);
    for (int at = 0; at < BLOCKS; at++) sums[at] = added(sums[at], round_sums[at]);
}

void kernel(int group, int thread) {
    Tile tile = tile_at(group);
    ivec2 corner = ivec2(tile.row, tile.column) * TILE_BLOCKS;
    ivec2 place = ivec2(uint(thread) / uint(THREADS_ACROSS), uint(thread) % uint(THREADS_ACROSS));
    place += (place & -SPACING) * ivec2(ROW_BLOCKS - 1, COLUMN_BLOCKS - 1);
    ivec2 left = fetched_by(thread, bool(LEFT_BY_TERM));
    ivec2 right = fetched_by(thread, bool(RIGHT_BY_TERM));
    LeftLines rows = left_lines(tile.matrix, (corner.x + left.x) * LANES);
    RightLines columns = right_lines(tile.matrix, (corner.y + right.x) * LANES);
    clear_sums();
    for (int first = tile.begin; first < tile.end; first += DEPTH * LANES) {
        int left_term = first + left.y * LANES, right_term = first + right.y * LANES;
        Block a = left_block(left_run(rows, left_term), 0), b = right_block(right_run(columns, right_term), 0);
        // The small tile may gather its blocks, and with a branch that spills scalar registers on RDNA.
        if (COLUMN_BLOCKS == 1 || first + DEPTH * LANES > tile.end) {
            a = cut_off(a, tile.end - left_term);
            b = cut_off(b, tile.end - right_term);
        }
        synchronize();  // only now, so that the fetches overlap the other threads' last round
        for (int term = 0; term < LANES; term++) {
            factors[shared_index(0, left.x, left.y, term)] = texel_of(a, term);
            factors[shared_index(1, right.x, right.y, term)] = texel_of(b, term);
        }
        synchronize();
        multiply_shared(place);
    }
    store_sums(tile, corner + place, SPACING);
}
