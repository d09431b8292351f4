// Gaussian elimination with partial pivoting, for K right-hand sides or for the determinant.

const int ORDINARY = 24;  // a row or column whose exponent is further out is scaled back to this

Real x[SIDE_TEXELS * LANES + SPARE];
#define X(i, j) x[(i) * K + (j)]
int column_shifts[N];
int total_shift;
bool is_odd;

int excess(int exponent) { return exponent - clamp(exponent, -ORDINARY, ORDINARY); }

void load_sides(int matrix) {
#if HAS_SIDES
    for (int t = 0; t < SIDE_TEXELS; t++) {
        V texel = sides(matrix * (N * K) + t * LANES);
        for (int lane = 0; lane < LANE_COUNT; lane++) x[t * LANES + lane] = lane_of(texel, lane);
    }
#else
    for (int i = 0; i < N; i++) {
        for (int j = 0; j < K; j++) X(i, j) = Real(int(i == j));
    }
#endif
}

void equilibrate() {
    int row_shifts[N];
    total_shift = 0;
    for (int i = 0; i < N; i++) {
        int top = -BIAS;
        for (int j = 0; j < N; j++) top = max(top, exponent_of(A(i, j)));
        row_shifts[i] = excess(top);
        for (int j = 0; j < K; j++) X(i, j) = shifted(X(i, j), -row_shifts[i]);
    }
    for (int j = 0; j < N; j++) {
        int top = -2 * BIAS;
        for (int i = 0; i < N; i++) top = is_null(A(i, j)) ? top : max(top, exponent_of(A(i, j)) - row_shifts[i]);
        column_shifts[j] = excess(top);
        total_shift += row_shifts[j] + column_shifts[j];
        for (int i = 0; i < N; i++) A(i, j) = shifted(A(i, j), -row_shifts[i] - column_shifts[j]);
    }
}

// Tells whether a pivot was no more than the rounding error of the terms that it is the sum of.
bool eliminate() {
    bool is_singular = false;
    is_odd = false;
    for (int k = 0; k < N; k++) {
        for (int i = k + 1; i < N; i++) {
            bool is_larger = size_of(A(i, k)) > size_of(A(k, k));
            is_odd = is_odd != is_larger;
            for (int j = 0; j < N; j++) swap_if(is_larger, A(k, j), A(i, j));
            for (int j = 0; j < K; j++) swap_if(is_larger, X(k, j), X(i, j));
        }
        Real pivot = A(k, k), terms = Real(0);
        for (int j = 0; j < N; j++) terms += choose(j < k, size_of(A(k, j) * A(j, k)), Real(0));
        is_singular = is_singular || size_of(pivot) <= terms * (EPSILON + EPSILON);
        for (int i = k + 1; i < N; i++) {
            Real factor = choose(is_null(pivot), Real(0), ratio(A(i, k), pivot));
            A(i, k) = factor;
            for (int j = k + 1; j < N; j++) A(i, j) -= factor * A(k, j);
            for (int j = 0; j < K; j++) X(i, j) -= factor * X(k, j);
        }
    }
    return is_singular;
}

// The last pivot also gathers the errors of all the other entries. It is LEFT * L * U * RIGHT, for
// the two vectors that would be null if it were zero, and this compares it with those terms.
#define LEFT(k) a[M * N + (k)]
#define RIGHT(k) a[M * N + N + (k)]
bool is_last_pivot_lost() {
    Real terms = Real(0);
    for (int turn = 0; turn < N; turn++) {
        int k = N - 1 - turn;
        Real down = Real(0), across = Real(0), down_terms = Real(0), across_terms = Real(0);
        for (int i = k + 1; i < N; i++) {
            down -= LEFT(i) * A(i, k);
            down_terms += size_of(LEFT(i) * A(i, k));
            across -= A(k, i) * RIGHT(i);
            across_terms += size_of(A(k, i) * RIGHT(i));
        }
        LEFT(k) = choose(turn == 0, Real(1), down);
        RIGHT(k) = choose(turn == 0, Real(1), ratio(across, A(k, k)));
        terms += (down_terms + size_of(down)) * (across_terms + size_of(across));
    }
    return exponent_of(terms) <= BIAS && size_of(A(N - 1, N - 1)) * Real(N) <= terms * (Real(3) * EPSILON);
}

// Rows are counted in the order in which they are solved.
#define TURN(k) (LOWER == 1 ? (k) : N - 1 - (k))

void substitute() {
    for (int k = 0; k < N; k++) {
        for (int j = 0; j < K; j++) {
            Real solved = ratio(X(TURN(k), j), A(TURN(k), TURN(k)));
            X(TURN(k), j) = solved;
            for (int i = k + 1; i < N; i++) X(TURN(i), j) -= A(TURN(i), TURN(k)) * solved;
        }
    }
}

#if TRIANGULAR
void factorize(int matrix) {
    load_sides(matrix);
    bool failed = false;
    for (int k = 0; k < N; k++) failed = failed || is_null(A(k, k));
    substitute();
    for (int i = 0; i < N; i++) {
        for (int j = 0; j < K; j++) record[i * K + j] = X(i, j);
    }
    set_fault(failed);
}
#elif K > 0
void factorize(int matrix) {
    load_sides(matrix);
    bool is_invalid = top_exponent() > BIAS;
    equilibrate();
    bool is_singular = eliminate();
    is_singular = is_singular || is_last_pivot_lost();
    substitute();
    for (int i = 0; i < N; i++) {
        for (int j = 0; j < K; j++) record[i * K + j] = choose(is_invalid, not_a_number(), shifted(X(i, j), -column_shifts[i]));
    }
    set_fault(is_singular && !is_invalid);
}
#else
void factorize(int matrix) {
    bool is_invalid = top_exponent() > BIAS;
    equilibrate();
    eliminate();
    Real fraction = choose(is_invalid, not_a_number(), Real(is_odd ? -1 : 1));  // its size stays near 1
    int exponent = total_shift;
    for (int k = 0; k < N; k++) {
        fraction *= A(k, k);
        int moved = exponent_of(fraction * Real(1.4142135));
        fraction = choose(is_null(fraction), Real(0), shifted(fraction, -moved));
        exponent += moved;
    }
#if LOGARITHM
    bool is_plain = !is_null(fraction) && exponent_of(fraction) <= BIAS;
    record[0] = choose(is_plain, signed_by(Real(1), fraction), fraction);
    record[1] = first_of(logarithm(V(size_of(fraction)))) + Real(exponent) * LOG_OF_TWO;
#else
    record[0] = shifted(fraction, exponent);
#endif
    set_fault(false);
}
#endif
