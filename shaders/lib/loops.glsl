// llvmpipe ends a shader's loops after 65,535 iterations in all, and then runs each one only once.

// y, or NaN if that has happened. The count depends on y, so this loop comes after those behind y.
T nan_if_loops_were_cut(T y) {
    int wanted = 4 + (first_lane(floatBitsToInt(y)) & u_zero), turns = 0;
    while (turns < wanted) {
        turns++;
    }
    return select(B(turns == wanted), y, NAN);
}
