// Merges the totals of the threads that share a part, in shared memory.

shared State shares[THREADS];

State across_sharers(State total, int thread) {
    int sharer = sharer_of(thread);
    for (int upper = u_sharers / 2; upper > 0; upper /= 2) {
        shares[thread] = total;
        synchronize();
        if (sharer < upper) {
            total = merge(total, shares[thread + upper * u_spacing]);
        }
        synchronize();
    }
#if !IS_LAST
    // Every sharer needs the total for what follows.
    shares[thread] = total;
    synchronize();
    total = shares[thread - sharer * u_spacing];
#endif
    return total;
}
