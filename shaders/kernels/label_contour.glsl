// Points each side of an element that faces the background at the next side along that contour.
// Element i has the sides 4i to 4i + 3, which run clockwise from the top, as `u_links` does.
// Other sides point at themselves. With DIAGONALS, elements that share a corner are neighbours.

ivec4 column_of_links(int column) {
    return ivec4(u_links(0)[column], u_links(1)[column], u_links(2)[column], u_links(3)[column]);
}

I for_side(I side, ivec4 values) {
    B is_even = eq(side & 1, I(0));
    I early = select(is_even, I(values.x), I(values.y));
    return select(lt(side, I(2)), early, select(is_even, I(values.z), I(values.w)));
}

B is_set(I index, I distance, I crossed_edges) {
    B is_inside = eq(crossed_edges, I(0));
    return both(is_inside, mask(select(is_inside, index + distance, index)));
}

void kernel(ivec2 position) {
    I own = texel_at(position) * LANES + LANE_OFFSETS, index = own >> 2, edges = edges_at(index);
    I side = own & 3, right = (own + 1) & 3, left = (own + 3) & 3;
    ivec4 distances = column_of_links(0), limits = column_of_links(1);
    I across = for_side(side, distances), edges_across = edges & for_side(side, limits);
    I ahead = for_side(right, distances), edges_ahead = edges & for_side(right, limits);

    B goes_straight = is_set(index, ahead, edges_ahead);
    B turns_left = is_set(index, ahead + across, edges_ahead | edges_across);
#if !DIAGONALS
    turns_left = both(turns_left, goes_straight);
#endif
    I next = select(goes_straight, own + 4 * ahead, 4 * index + right);
    next = select(turns_left, 4 * (index + ahead + across) + left, next);
    next = select(is_set(index, across, edges_across), own, next);
    store0(position, select(mask(index), next, own));
}
