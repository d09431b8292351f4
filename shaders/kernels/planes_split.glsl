// Splits the words of wide elements, which lie side by side as on the host, into PLANES planes.

V plane_at(I element, int plane) {
#if LANES > 1
    return gather_each(words, words_grid, element * PLANES + plane);
#else
    return fetch(words, words_grid, element * PLANES + plane);
#endif
}

void kernel(ivec2 position) {
    I element = texel_at(position) * LANES + LANE_OFFSETS;
    store0(position, plane_at(element, 0));
    store1(position, plane_at(element, 1));
#if PLANES > 2
    store2(position, plane_at(element, 2));
    store3(position, plane_at(element, 3));
#endif
}
