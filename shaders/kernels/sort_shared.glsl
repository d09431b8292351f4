// A tile of elements in shared memory, ITEMS for each thread, and the merging of its runs.

#include "kernels/sort_items.glsl"

uniform int u_line_texels;  // of the output

#define TILE (THREADS * ITEMS)
#define THREAD_TEXELS (ITEMS / LANES)

// A gap after every 32 words puts the threads' own stretches in different banks.
#define spread(at) ((at) + ((at) >> 5))

shared int tile_high[spread(TILE)];
shared int tile_low[spread(TILE)];
shared int tile_index[spread(TILE)];

// One element is (high, low, index).
ivec3 item_at(int at) {
    ivec3 item = ivec3(tile_high[spread(at)], 0, 0);
#if WIDE
    item.y = tile_low[spread(at)];
#endif
#if STORES_INDICES
    item.z = tile_index[spread(at)];
#endif
    return item;
}

void put(int at, ivec3 item) {
    tile_high[spread(at)] = item.x;
#if WIDE
    tile_low[spread(at)] = item.y;
#endif
#if STORES_INDICES
    tile_index[spread(at)] = item.z;
#endif
}

#if LANES == 4
Items texel_in_tile(int first) {
    ivec3 a = item_at(first), b = item_at(first + 1), c = item_at(first + 2), d = item_at(first + 3);
    return Items(I(a.x, b.x, c.x, d.x), I(a.y, b.y, c.y, d.y), I(a.z, b.z, c.z, d.z));
}

void put_lanes(I at, Items x) {
    put(at.x, ivec3(x.high.x, x.low.x, x.index.x));
    put(at.y, ivec3(x.high.y, x.low.y, x.index.y));
    put(at.z, ivec3(x.high.z, x.low.z, x.index.z));
    put(at.w, ivec3(x.high.w, x.low.w, x.index.w));
}
#else
Items texel_in_tile(int first) {
    ivec3 a = item_at(first);
    return Items(a.x, a.y, a.z);
}

void put_lanes(I at, Items x) { put(at, ivec3(x.high, x.low, x.index)); }
#endif

ivec2 key_of_item(ivec3 item) { return first_key(Items(I(item.x), I(item.y), I(0))); }

// One level of merging, which every thread must call. This one writes, at its own place in the
// tile, the ITEMS that follow the first `skipped` in the merge of the runs that start at `a` and
// `b`. It finds how many of those come from `a` by search. Ties go to `a`, so the sort is stable.
void merge_runs(int thread, int a, int a_length, int b, int b_length, int skipped) {
    bool works = skipped < a_length + b_length;
    ivec3 merged[ITEMS];
    if (works) {
        int low = max(skipped - b_length, 0), high = min(skipped, a_length);
        while (low < high) {
            int middle = (low + high) >> 1;
            bool too_many = precedes(key_of_item(item_at(b + skipped - 1 - middle)), key_of_item(item_at(a + middle)));
            low = too_many ? low : middle + 1;
            high = too_many ? middle : high;
        }
        int a_end = a + a_length, b_end = b + b_length;
        a += low;
        b += skipped - low;
        ivec3 a_item = item_at(min(a, TILE - 1)), b_item = item_at(min(b, TILE - 1));
        ivec2 a_key = key_of_item(a_item), b_key = key_of_item(b_item);
        for (int at = 0; at < ITEMS; at++) {
            bool from_b = b < b_end && (a >= a_end || precedes(b_key, a_key));
            merged[at] = from_b ? b_item : a_item;
            a += int(!from_b);
            b += int(from_b);
            ivec3 next = item_at(min(from_b ? b : a, TILE - 1));
            ivec2 key = key_of_item(next);
            a_item = from_b ? a_item : next;
            b_item = from_b ? next : b_item;
            a_key = from_b ? a_key : key;
            b_key = from_b ? key : b_key;
        }
    }
    synchronize();
    if (works) {
        for (int at = 0; at < ITEMS; at++) {
            put(thread * ITEMS + at, merged[at]);
        }
    }
    synchronize();
}
