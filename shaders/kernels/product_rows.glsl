// Makes texels of the flat result from tiles, whose rows start at texels where its own may not.
// `V sums_of(int row, int texel)` comes before. It counts the rows of all matrices together.

uniform ivec4 u_columns;  // a divisor

// The texel of sums that holds the result's `element`, and that element's column.
V sums_around(int element, out int column) {
    column = take_remainder(element, u_columns);
    return sums_of(element, int(uint(column) / uint(LANES)));
}

void kernel(ivec2 position) {
    int texel = texel_at(position), column;
#if ALIGNED
    V value = sums_around(texel * LANES, column);
#else
    V value = ZERO;
    int lane = 0;
    do {
        V around = sums_around(texel * LANES + lane, column);
        V moved = shuffle(around, LANE_OFFSETS + (column - lane));
        value = select(ge(LANE_OFFSETS, I(lane)), moved, value);
        lane += min(LANES - (column & (LANES - 1)), u_columns.x - column);
    } while (lane < LANES);
#endif
    store0(position, epilogue(texel, value));
}
