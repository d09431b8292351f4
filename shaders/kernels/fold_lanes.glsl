// The total of all a texel's lanes, in each of them.

State across_lanes(State total) {
#if LANES == 4
    total = merge(total, State(swap_neighbours(total.value), swap_neighbours(total.extra)));
    total = merge(total, State(swap_pairs(total.value), swap_pairs(total.extra)));
#endif
    return total;
}
