// Cholesky's factor of the lower triangle. Scaling the diagonal to about 1 changes no rounding.

void factorize(int matrix) {
    int halves[N];
    Real floors[N];  // a pivot below this is only what rounding left
    for (int i = 0; i < N; i++) halves[i] = exponent_of(A(i, i)) >> 1;
    for (int j = 0; j < N; j++) {
        for (int i = j; i < N; i++) A(i, j) = shifted(A(i, j), -halves[i] - halves[j]);
        floors[j] = size_of(A(j, j)) * (EPSILON + EPSILON);
    }
    bool failed = false;
    for (int k = 0; k < N; k++) {
        failed = failed || exponent_of(A(k, k)) > BIAS || !(A(k, k) > floors[k]);
        Real pivot = root(A(k, k));
        A(k, k) = pivot;
        for (int i = k + 1; i < N; i++) A(i, k) = ratio(A(i, k), pivot);
        for (int j = k + 1; j < N; j++) {
            for (int i = j; i < N; i++) A(i, j) -= A(i, k) * A(j, k);
        }
    }
    for (int i = 0; i < N; i++) {
        for (int j = 0; j < N; j++) {
            Real entry = choose(j <= i, shifted(A(i, j), halves[i]), Real(0));
            record[i * ROW_STEP + j * COLUMN_STEP] = choose(failed, not_a_number(), entry);
        }
    }
    set_fault(failed);
}
