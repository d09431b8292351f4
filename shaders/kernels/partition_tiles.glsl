// Groups a tile's elements by how they compare with up to three pivots, and keeps their order
// within each group. The last output has 16 ints a tile: the size of each group, and its end.

#include "kernels/sort_shared.glsl"
#include "kernels/running_counts.glsl"

uniform int u_length;
uniform ivec4 u_tiles;  // in a line, as `divided` takes it
uniform int u_pivots;
uniform int u_counts_shift;  // log2 of the last output's width

#define MAX_PIVOTS 3
#define PAST_THE_END 7  // a group of its own

shared int tile_counts[16];

int tile_count(int at) { return tile_counts[at]; }

COUNTS one_of(int group) { return ivec4(equal(ivec4(group >> 1), ivec4(0, 1, 2, 3))) << (16 * (group & 1)); }

int count_of(COUNTS counts, int group) {
    ivec2 pairs = group < 4 ? counts.xy : counts.zw;
    return (((group & 2) == 0 ? pairs.x : pairs.y) >> (16 * (group & 1))) & 0xffff;
}

// Where each lane comes among those of its group, which `counts` then includes.
I counted(inout COUNTS counts, I groups) {
    I places = I(0);
    for (int lane = 0; lane < LANES; lane++) {
        places = shift_lanes(places, count_of(counts, first_lane(groups)));
        counts += one_of(first_lane(groups));
        groups = shift_lanes(groups, 0);
    }
    return places;
}

void kernel(int group, int thread) {
    int line = group, start = take_remainder(line, u_tiles) * TILE;
    Key keys[MAX_PIVOTS];
    for (int at = 0; at < MAX_PIVOTS; at++) {
        keys[at] = key_of_value(pivots(I(line * ((u_pivots + LANES - 1) & -LANES) + at)));
    }
    Items items[THREAD_TEXELS];
    I groups[THREAD_TEXELS];
    COUNTS own = COUNTS(0);
    for (int at = 0; at < THREAD_TEXELS; at++) {
        int first = start + thread * ITEMS + at * LANES, element = line * u_length + first;
        items[at] = items_of(x(ALIGNED == 1 ? element / LANES : element), first + LANE_OFFSETS);
        Key key = key_of(items[at]);
        I passed = I(0);
        for (int pivot = 0; pivot < MAX_PIVOTS; pivot++) {
            passed += pivot < u_pivots ? 2 * I(is_before(keys[pivot], key)) + I(is_tied(keys[pivot], key)) : I(0);
        }
        groups[at] = select(lt(items[at].index, I(u_length)), passed, I(PAST_THE_END));
        counted(own, groups[at]);
    }
    run_totals(thread, own);
    COUNTS sizes = running[THREADS - 1], pairs = (sizes & 0xffff) + (sizes >> 16);
    COUNTS before = ivec4(0, pairs.x, pairs.x + pairs.y, pairs.x + pairs.y + pairs.z);
    COUNTS starts = before + ((before + (sizes & 0xffff)) << 16);
    COUNTS next = starts + running[thread] - own;
    for (int at = 0; at < THREAD_TEXELS; at++) {
        put_lanes(counted(next, groups[at]), items[at]);
    }
    if (thread < 16) {
        tile_counts[thread] = count_of(thread < 8 ? sizes : starts + sizes, thread & 7);
    }
    synchronize();
    for (int first = thread * LANES; first < min(TILE, u_length - start); first += THREADS * LANES) {
        store_items(position_of(line * u_line_texels + (start + first) / LANES), texel_in_tile(first));
    }
    if (thread < 16 / LANES) {
        int texel = group * (16 / LANES) + thread;
        ivec2 position = ivec2(texel & ((1 << u_counts_shift) - 1), texel >> u_counts_shift);
#if RESULTS == 2
        store2(position, lanes_from(tile_count, thread * LANES));
#else
        store1(position, lanes_from(tile_count, thread * LANES));
#endif
    }
}
