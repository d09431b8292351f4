// llvmpipe ends a shader's loops after 65,535 iterations in all, and then runs each one only once.

// Tests whether that has happened. Its count depends on `after`, so it runs after the loops that made it.
bool loops_were_cut(I after) {
    int wanted = 4 + (first_lane(after) & u_zero), turns = 0;
    while (turns < wanted) {
        turns++;
    }
    return turns != wanted;
}

// Returns y, or if loops were cut, a NaN with the mark that ops/internal.py looks for.
T nan_if_loops_were_cut(T y) {
    return select(B(loops_were_cut(floatBitsToInt(y))), T(intBitsToFloat(0x7fe9c3a5 | u_zero)), y);
}
