// Cholesky's factor of the lower triangle. Scaling the diagonal to about 1 changes no rounding.

Real errors[N];  // what rounding can change each entry of the diagonal by
#define COLUMN(k) a[M * N + (k)]
#define SHARE(k) a[M * N + N + (k)]

// Tells whether a pivot may be only what rounding left. The squares in its row of the inverse factor
// are the shares of it that the errors of the diagonal make up.
bool is_pivot_lost() {
    for (int k = 0; k < N; k++) SHARE(k) = Real(0);
    bool is_lost = false;
    for (int j = 0; j < N; j++) {
        for (int k = j; k < N; k++) COLUMN(k) = Real(int(k == j));
        for (int k = j; k < N; k++) {
            Real solved = rough_ratio(COLUMN(k), A(k, k));
            SHARE(k) += errors[j] * solved * solved;
            for (int i = k + 1; i < N; i++) COLUMN(i) -= A(i, k) * solved;
        }
        is_lost = is_lost || exponent_of(SHARE(j)) >= 0;
    }
    return is_lost;
}

void factorize(int matrix) {
    int halves[N];
    for (int i = 0; i < N; i++) halves[i] = exponent_of(A(i, i)) >> 1;
    for (int j = 0; j < N; j++) {
        for (int i = j; i < N; i++) A(i, j) = shifted(A(i, j), -halves[i] - halves[j]);
        errors[j] = size_of(A(j, j)) * (EPSILON + EPSILON);
    }
    bool failed = false;
    for (int k = 0; k < N; k++) {
        failed = failed || exponent_of(A(k, k)) > BIAS || !(A(k, k) > errors[k]);
        Real pivot = root(A(k, k));
        A(k, k) = pivot;
        for (int i = k + 1; i < N; i++) A(i, k) = ratio(A(i, k), pivot);
        for (int j = k + 1; j < N; j++) {
            for (int i = j; i < N; i++) A(i, j) -= A(i, k) * A(j, k);
        }
    }
    failed = failed || is_pivot_lost();
    for (int i = 0; i < N; i++) {
        for (int j = 0; j < N; j++) {
            Real entry = choose(j <= i, shifted(A(i, j), halves[i]), Real(0));
            record[i * ROW_STEP + j * COLUMN_STEP] = choose(failed, not_a_number(), entry);
        }
    }
    set_fault(failed);
}
