// The sharers total their lines, and then sweep them: they store each element's own results.

void kernel(int group, int thread) {
#if HOLDS
    hold_lines(group, thread);
#endif
    int task = shared_task(group, thread);
    run_folds(task, ivec2(0), thread, false);
#if ONE_LINE
    int first = task * (u_length.x >> 2), stride = 1;
    int count = task <= u_last ? u_length.x >> 2 : 0;
#elif ROWS
    // Four lines of any length are whole texels.
    int first = task * u_length.x, stride = 1;
    int count = (clamp(u_last + 1 - 4 * task, 0, 4) * u_length.x + 3) >> 2;
#else
    int line = task * LANES, column = take_remainder(line, u_inner);
    int first = (line * u_length.x * u_inner.x + column) / LANES, stride = u_inner.x / LANES;
    int count = task <= u_last / LANES ? u_length.x : 0;
#endif
    for (int at = sharer_of(thread); at < count; at += u_sharers) {
        sweep_texel(first + at * stride, divided(at * LANES + LANE_OFFSETS, u_length));
    }
}
