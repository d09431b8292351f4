// Householder's QR of `a`, which has RANK reflections. R takes its place, with their vectors below.

const int COLUMN_EXPONENT = 30;  // of each column's largest entry, which leaves room for squares

Real weights[RANK];
int column_shifts[N];

void triangulate() {
    for (int j = 0; j < N; j++) {
        int top = -BIAS;
        for (int i = 0; i < M; i++) top = max(top, exponent_of(A(i, j)));
        column_shifts[j] = top - COLUMN_EXPONENT;
        for (int i = 0; i < M; i++) A(i, j) = shifted(A(i, j), -column_shifts[j]);
    }
    for (int k = 0; k < RANK; k++) {
        Real head = A(k, k), tail = Real(0);
        for (int i = k + 1; i < M; i++) tail += A(i, k) * A(i, k);
        bool moves = reflects(tail);
        Real end = reflected(head, tail);
        Real scale = choose(moves, ratio(Real(1), head - end), Real(0));
        weights[k] = choose(moves, ratio(end - head, end), Real(0));
        A(k, k) = choose(moves, end, head);
        for (int i = k + 1; i < M; i++) A(i, k) *= scale;
        for (int j = k + 1; j < N; j++) {
            Real along = A(k, j);
            for (int i = k + 1; i < M; i++) along += A(i, k) * A(i, j);
            along *= weights[k];
            A(k, j) -= along;
            for (int i = k + 1; i < M; i++) A(i, j) -= along * A(i, k);
        }
    }
}

Real triangle_at(int i, int j) { return shifted(A(i, j), column_shifts[j]); }

// The first KEPT columns of Q go to the record, from Q_FIRST on, and transposed if `a` was.
#define Q(i, j) record[Q_FIRST + (TRANSPOSED == 1 ? (j) * M + (i) : (i) * KEPT + (j))]

void form_q() {
    for (int i = 0; i < M; i++) {
        for (int j = 0; j < KEPT; j++) Q(i, j) = Real(int(i == j));
    }
    for (int turn = 0; turn < RANK; turn++) {
        int k = RANK - 1 - turn;
        for (int j = k; j < KEPT; j++) {
            Real along = Q(k, j);
            for (int i = k + 1; i < M; i++) along += A(i, k) * Q(i, j);
            along *= weights[k];
            Q(k, j) -= along;
            for (int i = k + 1; i < M; i++) Q(i, j) -= along * A(i, k);
        }
    }
}
