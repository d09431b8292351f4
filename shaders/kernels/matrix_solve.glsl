// Gaussian elimination with partial pivoting, for K right-hand sides or for the determinant.

const int ROWS_FIRST = 0, COLUMNS_FIRST = 1, ROOT_OF_DIAGONAL = 2, SCALINGS = 4;
const int NO_EXPONENT = -8 * BIAS;  // that of zero, which stays the least after any shift
const int WORTH_CHANGING = 4;  // bits of the determinant, for which a later scaling is taken

Real x[SIDE_TEXELS * LANES + SPARE];
#define X(i, j) x[(i) * K + (j)]
int row_shifts[N], column_shifts[N], side_shifts[K + 1];
int total_shift;
bool is_odd;

int order_of(Real x) { return is_null(x) ? NO_EXPONENT : exponent_of(x); }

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

// Finds powers of two that bring the largest entry of each row and column to about 1. The columns are
// first scaled by nothing, by their largest entries, by the root of the diagonal or by the diagonal.
// Of the four outcomes, it keeps the one that leaves the largest determinant.
void choose_shifts() {
    for (int scaling = 0; scaling < u_zero + SCALINGS; scaling++) {
        int rows[N], columns[N], total = 0;
        for (int j = 0; j < N; j++) {
            int top = NO_EXPONENT;
            for (int i = 0; i < N; i++) top = max(top, order_of(A(i, j)));
            int own = scaling == COLUMNS_FIRST || is_null(A(j, j)) ? top : exponent_of(A(j, j));
            columns[j] = scaling == ROWS_FIRST ? 0 : own >> int(scaling == ROOT_OF_DIAGONAL);
        }
        for (int i = 0; i < N; i++) {
            rows[i] = NO_EXPONENT;
            for (int j = 0; j < N; j++) rows[i] = max(rows[i], order_of(A(i, j)) - columns[j]);
        }
        for (int j = 0; j < N; j++) {
            columns[j] = NO_EXPONENT;
            for (int i = 0; i < N; i++) columns[j] = max(columns[j], order_of(A(i, j)) - rows[i]);
            total += rows[j] + columns[j];
        }
        bool is_better = scaling == ROWS_FIRST || total < total_shift - WORTH_CHANGING;
        total_shift = is_better ? total : total_shift;
        for (int i = 0; i < N; i++) {
            row_shifts[i] = is_better ? rows[i] : row_shifts[i];
            column_shifts[i] = is_better ? columns[i] : column_shifts[i];
        }
    }
}

void equilibrate() {
    choose_shifts();
    for (int i = 0; i < N; i++) {
        for (int j = 0; j < N; j++) A(i, j) = shifted(A(i, j), -row_shifts[i] - column_shifts[j]);
    }
    for (int j = 0; j < K; j++) {  // a small right-hand side is raised, or it could underflow
        int top = NO_EXPONENT;
        for (int i = 0; i < N; i++) top = max(top, order_of(X(i, j)) - row_shifts[i]);
        side_shifts[j] = min(top, 0);
        for (int i = 0; i < N; i++) X(i, j) = shifted(X(i, j), -row_shifts[i] - side_shifts[j]);
    }
}

void eliminate() {
    is_odd = false;
    for (int k = 0; k < N; k++) {
        for (int i = k + 1; i < N; i++) {
            bool is_larger = size_of(A(i, k)) > size_of(A(k, k));
            is_odd = is_odd != is_larger;
            for (int j = 0; j < N; j++) swap_if(is_larger, A(k, j), A(i, j));
            for (int j = 0; j < K; j++) swap_if(is_larger, X(k, j), X(i, j));
        }
        Real pivot = A(k, k);
        for (int i = k + 1; i < N; i++) {
            Real factor = choose(is_null(pivot), Real(0), ratio(A(i, k), pivot));
            A(i, k) = factor;
            for (int j = k + 1; j < N; j++) A(i, j) -= factor * A(k, j);
            for (int j = 0; j < K; j++) X(i, j) -= factor * X(k, j);
        }
    }
}

// Tells whether the pivot `last` is no more than the rounding error of its terms. It also gathers the
// errors of all the entries before it: it is LEFT * L * U * RIGHT, for the two vectors that would be
// null if it were zero.
#define LEFT(k) a[M * N + (k)]
#define RIGHT(k) a[M * N + N + (k)]
bool is_pivot_lost(int last) {
    Real own = Real(0), terms = Real(0);
    for (int turn = 0; turn < N; turn++) {
        int k = N - 1 - turn;
        Real down = Real(0), across = Real(0), down_terms = Real(0), across_terms = Real(0);
        for (int i = k + 1; i < N; i++) {
            down -= LEFT(i) * A(i, k);
            down_terms += size_of(LEFT(i) * A(i, k));
            across -= A(k, i) * RIGHT(i);
            across_terms += size_of(A(k, i) * RIGHT(i));
        }
        LEFT(k) = choose(k < last, down, Real(int(k == last)));
        RIGHT(k) = choose(k < last, ratio(across, A(k, k)), Real(int(k == last)));
        terms += choose(k < last, (down_terms + size_of(down)) * (across_terms + size_of(across)), Real(0));
        own += choose(k < last, size_of(A(last, k) * A(k, last)), Real(0));
    }
    Real pivot = size_of(A(last, last));
    return pivot <= own * (EPSILON + EPSILON) || (exponent_of(terms) <= BIAS && pivot * Real(last + 1) <= terms * (Real(3) * EPSILON));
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
    eliminate();
    bool is_singular = false;
    for (int k = 0; k < N; k++) is_singular = is_pivot_lost(k) || is_singular;
    substitute();
    for (int i = 0; i < N; i++) {
        for (int j = 0; j < K; j++) record[i * K + j] = choose(is_invalid, not_a_number(), shifted(X(i, j), side_shifts[j] - column_shifts[i]));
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
