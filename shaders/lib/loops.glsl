// llvmpipe ends a shader's loops after 65,535 iterations in all, and then runs each one only once.

// y, or if that has happened a NaN with the mark that ops/internal.py looks for.
// The count depends on y, so this loop comes after those behind y.
T nan_if_loops_were_cut(T y) {
    int wanted = 4 + (first_lane(floatBitsToInt(y)) & u_zero), turns = 0;
    while (turns < wanted) {
        turns++;
    }
    return select(B(turns == wanted), y, T(intBitsToFloat(0x7fe9c3a5 | u_zero)));
}
