// Packed, with lines of whole texels, which are taken one at a time. The total is in every lane.

State share_of(int line, int thread, int threads) {
    int texels = u_length.x >> 2, first = min(line, u_last) * texels;
    State total = neutral();
    for (int at = thread; at < texels; at += threads) total = merge(total, load(first + at));
    total = merge(total, State(swap_neighbours(total.value), swap_neighbours(total.extra)));
    return merge(total, State(swap_pairs(total.value), swap_pairs(total.extra)));
}
