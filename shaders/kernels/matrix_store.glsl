// Stores one result of a workgroup's matrices, which is SIZE elements of each record from FIRST on.
// A texel may hold parts of several matrices, so they meet in shared memory.

void store_result(int group, int thread) {
    for (int e = 0; e < SIZE; e++) staged[thread * SIZE + e] = record[FIRST + e];
    synchronize();
    for (int t = thread; t < THREADS * SIZE / LANES; t += THREADS) {
        int texel = group * (THREADS * SIZE / LANES) + t;
        if (texel * LANES < u_count * SIZE) {
            STORE(ivec2(texel & ((1 << SHIFT) - 1), texel >> SHIFT), STORED(TEXEL_OF(staged, t * LANES)));
        }
    }
    synchronize();
}
