// Finds, for each tile of a merge, how many elements of each run come before the tile's end.
//
// It takes `step` elements at a time, from the run whose next `step` end lowest. At most step - 1
// of each other run can go before those, so they are all wanted while more than that many are
// left to take. Then the step is halved.

uniform int u_tiles;

// Reads the key at `at`, with a flag that says whether that is before the run's end.
ivec3 probe(int at, int end) {
    return ivec3(first_key(shuffled(items_of(x(at / LANES), I(0)), I(at))), at < end);
}

void kernel(int group, int thread) {
    int number = min(group * THREADS + thread, u_tiles - 1);
    Tile tile = tile_at(number);
    int starts[WAYS + 1], cuts[WAYS];
    starts[0] = tile.source;
    for (int way = 0; way < WAYS; way++) {
        int length = min(tile.source + tile.available - starts[way], u_input_run);
        starts[way + 1] = starts[way] + (way < (1 << u_levels) ? length : 0);
        cuts[way] = starts[way];
    }
    int left = tile.end;
    for (int step = 1 << findMSB((left >> u_levels) | 1); step > 0; step >>= 1) {
        ivec3 probes[WAYS];
        for (int way = 0; way < WAYS; way++) {
            probes[way] = probe(cuts[way] + step - 1, starts[way + 1]);
        }
        for (; left > (step - 1) << u_levels; left -= step) {
            ivec3 lowest = probes[0], chosen = ivec3(0, cuts[0], starts[1]);
            for (int way = 1; way < WAYS; way++) {
                bool is_lower = probes[way].z != 0 && (lowest.z == 0 || precedes(probes[way].xy, lowest.xy));
                lowest = is_lower ? probes[way] : lowest;
                chosen = is_lower ? ivec3(way, cuts[way], starts[way + 1]) : chosen;
            }
            ivec3 next = probe(chosen.y + 2 * step - 1, chosen.z);
            for (int way = 0; way < WAYS; way++) {
                probes[way] = way == chosen.x ? next : probes[way];
                cuts[way] += way == chosen.x ? step : 0;
            }
        }
    }
    for (int way = 0; way < WAYS; way++) {
        cuts[way] -= starts[way];
    }
    for (int way = 0; way < WAYS; way += LANES) {
#if LANES == 4
        I counts = I(cuts[way], cuts[way + 1], cuts[way + 2], cuts[way + 3]);
#else
        I counts = cuts[way];
#endif
        if (group * THREADS + thread < u_tiles) {
            store0(position_of((number * WAYS + way) / LANES), counts);
        }
    }
}
