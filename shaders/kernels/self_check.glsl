// Each four elements test one row of a table of assumptions, from which `probe` is made.

void kernel(ivec2 position) {
    int texel = texel_at(position);
    store0(position, probe(texel * LANES >> 2, read_given_a(texel), read_given_b(texel)));
}
