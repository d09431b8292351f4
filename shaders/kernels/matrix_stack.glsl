// One small matrix an invocation. The file that follows defines `factorize`, which takes the
// M x N matrix in `a`, and puts all its results in `record`. The last is 1 if it failed.

// SPARE elements make an array so long that a GPU keeps it in memory, and does not spill.
Real a[MATRIX_TEXELS * LANES + 2 * N + SPARE];  // with room for two vectors
Real record[RECORD + SPARE];
#define A(i, j) a[(i) * ROW_STEP + (j) * COLUMN_STEP]

void load_matrix(int matrix) {
    for (int t = 0; t < MATRIX_TEXELS; t++) {
        V texel = matrices(matrix * (M * N) + t * LANES);
        for (int lane = 0; lane < LANE_COUNT; lane++) a[t * LANES + lane] = lane_of(texel, lane);
    }
}

void set_fault(bool failed) { record[FAULT] = Real(int(failed)); }

int top_exponent() {
    int top = -BIAS;
    for (int i = 0; i < M; i++) {
        for (int j = 0; j < N; j++) top = max(top, exponent_of(A(i, j)));
    }
    return top;
}

void shift_matrix(int shift) {
    for (int i = 0; i < M; i++) {
        for (int j = 0; j < N; j++) A(i, j) = shifted(A(i, j), shift);
    }
}
