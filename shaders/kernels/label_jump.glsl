// Points each element HOPS steps up its tree, which makes every tree that many times shallower.

void kernel(ivec2 position) {
    I at = own(texel_at(position));
    for (int hop = 1; hop < HOPS + u_zero; hop++) {
        I above = select(lt(at, I(0)), at, parents(max(at, 0)));
        if (all_lanes(eq(above, at))) {
            break;
        }
        at = above;
    }
    store0(position, at);
}
