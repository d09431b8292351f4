// The singular values of a matrix with M >= N, by rotating its columns until they are orthogonal.
// Their QR then gives an orthonormal U, also where columns have vanished.

#include "kernels/matrix_householder.glsl"
#include "kernels/matrix_rotation.glsl"

const int TOP = 55;  // the largest entry's exponent, so that the sums of squares stay below 2^120
const int VANISHED = -100;  // the exponent of such a sum

bool sweep() {
    bool is_open = false;
    for (int p = 0; p < N; p++) {
        for (int q = p + 1; q < N; q++) {
            Real first = Real(0), second = Real(0), coupling = Real(0);
            for (int i = 0; i < TERMS; i++) {
                first += A(i, p) * A(i, p);
                second += A(i, q) * A(i, q);
                coupling += A(i, p) * A(i, q);
            }
            // Twice the exponent of the cosine between the columns, in units of rounding.
            int cosine = 2 * (exponent_of(coupling) - exponent_of(EPSILON)) - exponent_of(first) - exponent_of(second);
            bool is_needed = cosine > -4 && !is_null(coupling) && min(exponent_of(first), exponent_of(second)) > VANISHED;
            is_open = is_open || (is_needed && cosine > 3);
            Rotation by = clearing(second - first, coupling, is_needed);
            for (int i = 0; i < M; i++) {
                rotate(by, A(i, p), A(i, q));
#if VECTORS
                if (i < N) rotate(by, turned[min(i, N - 1) * N + p], turned[min(i, N - 1) * N + q]);
#endif
            }
        }
    }
    return is_open;
}

void sort_columns() {
    Real squares[N];
    for (int j = 0; j < N; j++) {
        squares[j] = Real(0);
        for (int i = 0; i < M; i++) squares[j] += A(i, j) * A(i, j);
    }
    for (int p = 0; p < N; p++) {
        for (int q = p + 1; q < N; q++) {
            bool is_larger = squares[q] > squares[p];
            swap_if(is_larger, squares[p], squares[q]);
            for (int i = 0; i < M; i++) swap_if(is_larger, A(i, p), A(i, q));
#if VECTORS
            for (int i = 0; i < N; i++) swap_if(is_larger, turned[i * N + p], turned[i * N + q]);
#endif
        }
    }
}

void factorize(int matrix) {
    int top = top_exponent();
    shift_matrix(TOP - top);
    start_turning();
    bool is_open = top <= BIAS;
    for (int sweeps = 0; is_open && sweeps < MAX_SWEEPS; sweeps++) is_open = sweep();
    sort_columns();
    triangulate();
    Real value = size_of(triangle_at(0, 0));
    for (int j = 0; j < N; j++) {
        Real own = size_of(triangle_at(j, j));
        value = choose(own < value, own, value);  // rounding must not spoil the order
        record[VALUES_FIRST + j] = shifted(value, top - TOP);
#if VECTORS
        for (int i = 0; i < N; i++) record[TURNED_FIRST + (TRANSPOSED == 1 ? i * N + j : j * N + i)] = signed_by(turned[i * N + j], A(j, j));
#endif
    }
#if VECTORS
    form_q();
#endif
    set_fault(is_open || top > BIAS);
}
