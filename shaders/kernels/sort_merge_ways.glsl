// Writes one tile of a merge of several runs. `cuts` says which share of each run belongs to it.
// Those are copied to shared memory, each starting at a thread's own place, and merged in pairs.

shared int sources[WAYS];  // where each share starts in the input
shared int lengths[WAYS];
shared int starts[WAYS + 1];  // in the tile
shared int earlier[WAYS + 1];  // how many elements the shares before it have

int cut_at(int tile, int way) {
    int at = tile * WAYS + way;
    return first_lane(shuffled(Items(cuts(at / LANES), I(0), I(0)), I(at)).high);
}

void kernel(int group, int thread) {
    Tile tile = tile_at(group);
    if (thread < WAYS) {
        int first = tile.first == 0 ? 0 : cut_at(group - 1, thread);
        sources[thread] = tile.source + thread * u_input_run + first;
        lengths[thread] = cut_at(group, thread) - first;
    }
    synchronize();
    int own = thread * ITEMS, own_way = 0, start = 0, count = 0;
    for (int way = 0; way <= WAYS; way++) {
        if (way == thread) {
            starts[way] = start;
            earlier[way] = count;
        }
        if (way < WAYS) {
            own_way = start <= own ? way : own_way;
            start += (lengths[way] + ITEMS - 1) & -ITEMS;
            count += lengths[way];
        }
    }
    synchronize();
    if (own < start) {
        for (int at = 0; at < ITEMS; at += LANES) {
            int element = sources[own_way] + own - starts[own_way] + at;
            put_lanes(own + at + LANE_OFFSETS, items_of(x(element), x_index(element)));
        }
    }
    synchronize();
    for (int width = 1; width < (1 << u_levels); width *= 2) {
        int a = own_way & -(2 * width), b = a + width;
        merge_runs(thread, starts[a], earlier[b] - earlier[a], starts[b], earlier[b + width] - earlier[b], own - starts[a]);
    }
    int texel = tile.line * u_line_texels + (tile.start + tile.first) / LANES;
    for (int first = thread * LANES; first < count; first += THREADS * LANES) {
        store_items(position_of(texel + first / LANES), texel_in_tile(first));
    }
}
