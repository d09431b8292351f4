// 1 for the first element of each region, and 0 for the others.

void kernel(ivec2 position) {
    int texel = texel_at(position);
    store0(position, I(eq(roots(texel), texel * LANES + LANE_OFFSETS)));
}
