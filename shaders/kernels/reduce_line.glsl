// Totals packed lines of whole texels, one line at a time. The total is in every lane.

State share_of(int line, int thread, int threads) {
    int texels = u_length.x >> 2, first = min(line, u_last) * texels;
    State total = neutral();
    for (int at = thread; at < texels; at += threads) total = merge(total, load(first + at));
    return across_lanes(total);
}
