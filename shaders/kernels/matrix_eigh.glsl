// The eigenvalues and vectors of the lower triangle, by cyclic Jacobi rotations.

#include "kernels/matrix_rotation.glsl"

#define BELOW(i, j) A(max(i, j), min(i, j))

bool is_coupled(int p, int q) {
    // Against the geometric mean, which keeps the digits of small eigenvalues.
    int margin = 2 * exponent_of(EPSILON) - 4;
    return !is_null(A(q, p)) && 2 * exponent_of(A(q, p)) > exponent_of(A(p, p)) + exponent_of(A(q, q)) + margin;
}

bool sweep() {
    for (int p = 0; p < N; p++) {
        for (int q = p + 1; q < N; q++) {
            Real first = A(p, p), second = A(q, q), coupling = A(q, p);
            Rotation by = clearing(second - first, coupling, is_coupled(p, q));
            for (int i = 0; i < N; i++) {
                if (i != p && i != q) rotate(by, BELOW(i, p), BELOW(i, q));
#if VECTORS
                rotate(by, turned[i * N + p], turned[i * N + q]);
#endif
            }
            A(p, p) = first - by.tangent * coupling;
            A(q, q) = second + by.tangent * coupling;
            A(q, p) = Real(0);
        }
    }
    bool is_open = false;
    for (int p = 0; p < N; p++) {
        for (int q = p + 1; q < N; q++) is_open = is_open || is_coupled(p, q);
    }
    return is_open;
}

void factorize(int matrix) {
    for (int i = 0; i < N; i++) {
        for (int j = i + 1; j < N; j++) A(i, j) = Real(0);
    }
    int top = top_exponent(), shift = BIAS - 10 - top;
    shift_matrix(shift);
    start_turning();
    bool is_open = top <= BIAS;
    for (int sweeps = 0; is_open && sweeps < MAX_SWEEPS; sweeps++) is_open = sweep();
    for (int p = 0; p < N; p++) {
        for (int q = p + 1; q < N; q++) {
            bool is_less = A(q, q) < A(p, p);
            swap_if(is_less, A(p, p), A(q, q));
#if VECTORS
            for (int i = 0; i < N; i++) swap_if(is_less, turned[i * N + p], turned[i * N + q]);
#endif
        }
        record[p] = shifted(A(p, p), -shift);
#if VECTORS
        for (int i = 0; i < N; i++) record[N + i * N + p] = turned[i * N + p];
#endif
    }
    set_fault(is_open || top > BIAS);
}
