// A thread factorizes one matrix, and its workgroup stores the results in their own order.

uniform int u_count;
uniform ivec4 u_shifts;  // log2 of each output's width

shared Real staged[THREADS * LARGEST];

void factorize_own(int group, int thread) {
    int matrix = min(group * THREADS + thread, u_count - 1);
    load_matrix(matrix);
    factorize(matrix);
}
