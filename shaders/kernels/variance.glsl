// A mean, and the squared distances from it, of long lines that are read only once. Fold 0 is a
// sum, and fold 1 a sum of squares.
//
// The first pass keeps a part in registers, and stores four numbers for it: its sum, its mean as
// `centre` and the `rest` that this float misses, and its squared distances from that centre. The
// second adds those squares, and for each element the squared distance between the two means.

int part_length(int part) { return min(u_chunk, u_length.x - part * u_chunk); }

#if FIRST_PASS
// What `sum` has beyond `count` times `mean`, for each element. Both products are exact.
T rest_of(State_0 sum, T mean, T count) {
    T upper = intBitsToFloat(floatBitsToInt(mean) & -4096), lower = opaque(mean - upper);
    T rest = opaque(opaque(sum.value - count * upper) - count * lower) + sum.extra;
    return select(is_finite(opaque(rest)), rest / count, T(0.0));
}

B is_inside(int texel, int first, int count) { return lt(U(texel * LANES + LANE_OFFSETS - first), U(count)); }

void kernel(int group, int thread) {
    int line = group, part = take_remainder(line, u_parts);
    int first = line * u_length.x + part * u_chunk, count = part_length(part);
    int own = first / LANES + thread;
    T values[HELD_STEPS];
    for (int at = 0; at < HELD_STEPS; at++) values[at] = x(own + at * THREADS);
    State_0 sum = neutral_0();
    for (int at = 0; at < HELD_STEPS; at++) {
        T value = select(is_inside(own + at * THREADS, first, count), values[at], T(0.0));
        sum = merge_0(sum, element_0(value, I(0)));
    }
    sum = across_sharers_0(across_lanes_0(sum), thread);
    T total = finished_0(sum), rough = opaque(total / T(count));
    T centre = opaque(rough + rest_of(sum, rough, T(count)));
    State_1 squares = neutral_1();
    for (int at = 0; at < HELD_STEPS; at++) {
        T away = select(is_inside(own + at * THREADS, first, count), opaque(values[at] - centre), T(0.0));
        squares = merge_1(squares, element_1(coded_square_1(away), I(0)));
    }
    squares = across_sharers_1(across_lanes_1(squares), thread);
    I which = thread * LANES + LANE_OFFSETS;
    T means = select(eq(which, I(1)), centre, rest_of(sum, centre, T(count)));
    T stored = select(eq(which, I(0)), total, select(eq(which, I(3)), finished_1(squares), means));
    if (thread < 4 / LANES) store0(position_of(group * 4 / LANES + thread), stored);
}
#else
// A workgroup gives a texel, whose lanes are lines.
void kernel(int group, int thread) {
    I first = 4 * u_parts.x * min(results_in(group), I(u_last));
    State_0 sum = neutral_0();
    for (int part = thread; part < u_parts.x; part += THREADS) sum = merge_0(sum, element_0(x(first + 4 * part), I(0)));
    T mean = opaque(after0(group, finished_0(across_sharers_0(sum, thread))));
    State_1 squares = neutral_1();
    for (int part = thread; part < u_parts.x; part += THREADS) {
        I at = first + 4 * part;
        T centre = x(at + 1);
        // Where a part's sum has overflowed, its own squares say whether the result is infinite or NaN.
        T apart = select(is_finite(centre), opaque(opaque(centre - mean) + x(at + 2)), T(0.0));
        squares = merge_1(squares, element_1(opaque(coded_square_1(apart) * T(part_length(part))), I(0)));
        squares = merge_1(squares, element_1(x(at + 3), I(0)));
    }
    squares = across_sharers_1(squares, thread);
    if (thread == 0) {
        store0(position_of(group), mean);
        store1(position_of(group), after1(group, finished_1(squares)));
    }
}
#endif
