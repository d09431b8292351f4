// The totals that go to `texel`.

#if THREADS
shared State shares[THREADS];

// The sharers each total a share of a part, and merge in shared memory.
State total_of(int texel, int thread) {
    int sharer = sharer_of(thread);
    State total = share_of(texel, sharer, u_sharers);
    for (int upper = u_sharers / 2; upper > 0; upper /= 2) {
        shares[thread] = total;
        barrier();
        if (sharer < upper) {
            total = merge(total, shares[thread + upper * u_spacing]);
        }
        barrier();
    }
#if !IS_LAST
    // Every sharer needs the total for the next fold.
    shares[thread] = total;
    barrier();
    total = shares[thread - sharer * u_spacing];
#endif
    return total;
}
#else
State total_of(int texel, int thread) { return share_of(texel, 0, 1); }
#endif
