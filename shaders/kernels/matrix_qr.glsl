#include "kernels/matrix_householder.glsl"

void factorize(int matrix) {
    triangulate();
    form_q();
    for (int i = 0; i < KEPT; i++) {
        for (int j = 0; j < N; j++) record[M * KEPT + i * N + j] = choose(j >= i, triangle_at(i, j), Real(0));
    }
    set_fault(false);
}
