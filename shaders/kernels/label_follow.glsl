// Follows each contour HOPS times as far as the pass before. A side has the `least` side from itself
// up to its `next` one. Meeting that again completes the contour, and the side then points at itself.

void kernel(ivec2 position) {
    int texel = texel_at(position);
    I own = texel * LANES + LANE_OFFSETS, at = own_next(texel), lowest = own_least(texel);
    for (int hop = 1; hop < HOPS + u_zero; hop++) {
        if (all_lanes(eq(at, own))) {
            break;
        }
        I other = least(at);
        at = select(either(eq(at, own), eq(other, lowest)), own, next(at));
        lowest = min(lowest, other);
    }
    store0(position, at);
    store1(position, lowest);
}
