// The array that several folds read, kept in shared memory so that each texel is fetched once.
// A workgroup's lines lie one after the other.

shared V held_texels[HELD_STEPS * THREADS];
int held_first;

void hold_lines(int group, int thread) {
    int count = THREADS / u_sharers * (u_length.x >> 2);
    held_first = group * count;
    // All the fetches come first, so that they overlap.
    V own[HELD_STEPS];
    for (int at = 0; at < HELD_STEPS; at++) own[at] = common_input(held_first + min(at * THREADS + thread, count - 1));
    for (int at = 0; at < HELD_STEPS; at++) held_texels[at * THREADS + thread] = own[at];
    synchronize();
}

V held(int texel) { return held_texels[texel - held_first]; }
