// Copies each tile's share of each group to its place in the line.
// `counts` is from partition_tiles.glsl, and `ends` from partition_places.glsl.

#include "kernels/sort_items.glsl"

uniform int u_length;
uniform ivec4 u_tiles;  // in a line, as `divided` takes it
uniform int u_shares;

#define TILE (THREADS * ITEMS)

// The share that holds each place. It is known to be from `low` to `high`.
I share_of(int row, I place, int low, int high) {
    I share = I(low);
    for (int step = high > low ? 1 << findMSB(high - low) : 0; step > 0; step >>= 1) {
        I further = min(share + step, high);
        share = select(le(ends(row + further - 1), place), further, share);
    }
    return share;
}

void kernel(int group, int thread) {
    int line = group, start = take_remainder(line, u_tiles) * TILE, last = min(start + TILE, u_length) - 1;
    int line_start = line * ((u_length + LANES - 1) & -LANES), row = line * ((u_shares + LANES - 1) & -LANES);
    int low = first_lane(share_of(row, I(start), 0, u_shares - 1));
    int high = first_lane(share_of(row, I(last), low, u_shares - 1));
    for (int first = start + thread * LANES; first <= last; first += THREADS * LANES) {
        I place = min(first + LANE_OFFSETS, last), share = share_of(row, place, low, high);
        I kind = divided(share, u_tiles), tile = share - kind * u_tiles.x;
        I end = tile * TILE + counts(16 * (line * u_tiles.x + tile) + 8 + kind);
        I source = line_start + end - (ends(row + share) - place);
        Items items = Items(I(0), I(0), I(0));
#if STORES_VALUES
        items = items_of(x(source), I(0));
#endif
#if STORES_INDICES
        items.index = x_index(source);
#endif
        store_items(position_of((line_start + first) / LANES), items);
    }
}
