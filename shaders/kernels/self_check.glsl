// Each texel tests one row of a table of assumptions, from which `probe` is made.

void kernel(ivec2 position) {
    int row = texel_at(position);
    store0(position, probe(row, read_given_a(row), read_given_b(row)));
}
