// Each texel tests one row of the table in glsl/self_check.py, from which `probe` is made.

#include "lib/exponential.glsl"
#include "lib/quotient.glsl"

void kernel(ivec2 position) {
    int row = texel_at(position);
    T a = fetch(given_a, given_a_grid, row), b = fetch(given_b, given_b_grid, row);
    store0(position, probe(row, a, b));
}
