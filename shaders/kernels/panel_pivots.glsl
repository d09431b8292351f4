// One round of a tournament for pivots. Each HEAT rows of a panel are factorized with partial
// pivoting. That gives their WIDTH x WIDTH factors, and in each row of the second output, the name of
// that pivot's row. `panel` is transposed, and a heat has at least WIDTH real rows.

uniform int u_rows;
uniform int u_heats;  // of one matrix

#if IN_GROUPS
#if DOUBLE
I leading_bits(V x) { return high_word(x) & 0x7fffffff; }
#else
I leading_bits(V x) { return magnitude_bits(x); }
#endif

#if LANES == 4
uint greatest_lane(U x) { return max(max(x.x, x.y), max(x.z, x.w)); }
#else
uint greatest_lane(U x) { return x; }
#endif

// A thread has a texel of rows. Their entries move to the left, so the pivots' column is always first.
V x[WIDTH];
shared uint winners[WIDTH];
shared Real pivot_rows[WIDTH * WIDTH];  // each as far moved as it was at its turn

void kernel(int group, int thread) {
    int matrix = group / u_heats, start = (group % u_heats) * HEAT, first = start + thread * LANES;
    for (int k = 0; k < u_zero + WIDTH; k++) {
        for (int j = 1; j < WIDTH; j++) x[max(j - 1, 0)] = x[j];
        x[WIDTH - 1] = panel(((matrix * WIDTH + k) * u_rows + min(first, u_rows - LANES)) / LANES);
    }
    for (int k = thread; k < WIDTH; k += THREADS) winners[k] = 0u;
    synchronize();
    B is_free = B(first < u_rows);
    U seats = U(1023 - thread * LANES - LANE_OFFSETS);
    for (int k = 0; k < u_zero + WIDTH; k++) {
        // The top 21 bits of the size decide, and then the earlier row.
        U keys = select(is_free, ((U(leading_bits(x[0])) >> 10) + 1u) << 10 | seats, U(0));
        atomicMax(winners[k], greatest_lane(keys));
        synchronize();
        uint seat = winners[k] & 1023u;
        int winner = 1023 - int(seat);
        if (winner / LANES == thread) {
            for (int j = 0; j < WIDTH; j++) pivot_rows[k * WIDTH + j] = lane_of(x[j], winner);
        }
        synchronize();
        is_free = both(is_free, ne(seats, U(seat)));
        Real pivot = pivot_rows[k * WIDTH];
        V factors = select(B(is_null(pivot)), V(0), quotients(x[0], V(pivot)));
        for (int j = 1; j < WIDTH; j++) x[max(j - 1, 0)] = x[j] - factors * choose(j < WIDTH - k, pivot_rows[k * WIDTH + j], Real(0));
        x[WIDTH - 1] = factors;
    }
    for (int t = thread; t < WIDTH * WIDTH_TEXELS; t += THREADS) {
        int k = t / WIDTH_TEXELS;
        Real entries[LANES];
        for (int lane = 0; lane < LANE_COUNT; lane++) entries[lane] = pivot_rows[k * WIDTH + ((t * LANES + lane - k) & (WIDTH - 1))];
        ivec2 position = position_of(group * WIDTH * WIDTH_TEXELS + t);
        store0(position, TEXEL_OF(entries, 0));
        store1(position, names(I(matrix * u_rows + start + 1023 - int(winners[k] & 1023u))));
    }
}
#else
Real a[HEAT * WIDTH];
int seats[HEAT];

void kernel(ivec2 position) {
    int texel = texel_at(position), heat = texel / (WIDTH * WIDTH_TEXELS), own = texel / WIDTH_TEXELS % WIDTH;
    int matrix = heat / u_heats, start = (heat % u_heats) * HEAT, rows = min(HEAT, u_rows - start);
    for (int i = 0; i < rows; i += LANES) {
        for (int j = 0; j < u_zero + WIDTH; j++) {
            V entries = panel(((matrix * WIDTH + j) * u_rows + start + i) / LANES);
            for (int lane = 0; lane < LANE_COUNT; lane++) a[(i + lane) * WIDTH + j] = lane_of(entries, lane);
        }
    }
    for (int i = 0; i < rows; i++) seats[i] = i;
    for (int k = 0; k <= own; k++) {
        int best = k;
        for (int i = k + 1; i < rows; i++) {
            best = size_of(a[seats[i] * WIDTH + k]) > size_of(a[seats[best] * WIDTH + k]) ? i : best;
        }
        int winner = seats[best];
        seats[best] = seats[k];
        seats[k] = winner;
        Real pivot = a[winner * WIDTH + k];
        for (int i = k + 1; i < rows; i++) {
            int row = seats[i] * WIDTH;
            Real factor = choose(is_null(pivot), Real(0), ratio(a[row + k], pivot));
            a[row + k] = factor;
            for (int j = k + 1; j < u_zero + WIDTH; j++) a[row + j] -= factor * a[winner * WIDTH + j];
        }
    }
    store0(position, TEXEL_OF(a, seats[own] * WIDTH + texel % WIDTH_TEXELS * LANES));
    store1(position, names(I(matrix * u_rows + start + seats[own])));
}
#endif
