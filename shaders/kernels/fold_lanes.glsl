// Merges the totals of a texel's lanes, and leaves the result in every lane.

State across_lanes(State total) {
#if LANES == 4
    total = merge(total, State(swap_neighbours(total.value), swap_neighbours(total.extra)));
    total = merge(total, State(swap_pairs(total.value), swap_pairs(total.extra)));
#endif
    return total;
}
