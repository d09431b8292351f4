// Solves a WIDTH x WIDTH triangle for a texel of right-hand sides, a row at each turn.
// The rows move up through `x` as they are solved, so that it is only indexed by constants.

uniform int u_texels;  // in a row of the sides
uniform int u_strips;  // of all matrices
uniform int u_unit;  // whether the diagonal is taken for ones

V x[WIDTH];

#define TURN(k) (LOWER == 1 ? (k) : WIDTH - 1 - (k))
#define texel_of(k) ((matrix * WIDTH + TURN(k)) * u_texels + column)

void load_strip(int matrix, int column) {
    for (int k = 0; k < u_zero + WIDTH; k++) {
        for (int i = 1; i < WIDTH; i++) x[max(i - 1, 0)] = x[i];
        x[WIDTH - 1] = sides(texel_of(k));
    }
}

#if DOUBLE
// Dividing a whole texel of doubles needs more registers than are left.
V over(V top, Real bottom) {
    Real shrink = two_to(exponent_of(bottom) > BIAS - 3 ? -3 : 0);  // keeps the inverse normal
    return opaque(top * ratio(Real(1), bottom * shrink)) * shrink;
}
#else
V over(V top, Real bottom) { return quotients(top, V(bottom)); }
#endif

// `columns` has the triangle's columns as rows, both in the order of the turns.
V solve_turn(int matrix, int k) {
    V solved = x[0];
    for (int t = 0; t < WIDTH_TEXELS; t++) {
        int first = (matrix * WIDTH + k) * WIDTH + k + t * LANES;
#if DOUBLE
        // Each fetch waits for the last one's use, or together they would use up the registers.
        first |= first_lane(high_word(x[max(t * LANES - 2, 0)])) & u_zero;
#endif
        V entries = columns(first);
        if (t == 0) solved = select(B(u_unit != 0), solved, over(solved, first_of(entries)));
        for (int lane = 0; lane < LANE_COUNT; lane++) {
            int i = t * LANES + lane;
            if (i > 0) x[max(i - 1, 0)] = x[i] - lane_of(entries, lane) * solved;
        }
    }
    return solved;
}

#if IN_GROUPS
void kernel(int group, int thread) {
    int strip = min(group * THREADS + thread, u_strips - 1), matrix = strip / u_texels, column = strip % u_texels;
    load_strip(matrix, column);
    for (int k = 0; k < u_zero + WIDTH; k++) store0(position_of(texel_of(k)), solve_turn(matrix, k));
}
#else
void kernel(ivec2 position) {
    int texel = min(texel_at(position), u_strips * WIDTH - 1), row = texel / u_texels, matrix = row / WIDTH;
    load_strip(matrix, texel % u_texels);
    V solved = V(0);
    for (int k = 0; k <= TURN(row % WIDTH); k++) solved = solve_turn(matrix, k);
    store0(position, solved);
}
#endif
