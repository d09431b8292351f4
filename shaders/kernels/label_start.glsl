// Points each element of the mask at its earliest neighbour in it, or at itself. Others get -1.
// With CONTOURS it may point at the first element of the contour above it. That is the region's first
// element, or else lies above a hole, so only the first element is left pointing at itself.

void kernel(ivec2 position) {
    I index = texel_at(position) * LANES + LANE_OFFSETS, edges = edges_at(index), parent = index;
    for (int link = 0; link < LINKS; link++) {
        I other = neighbour(index, edges, link);
        parent = select(mask(other), min(parent, other), parent);
    }
#if CONTOURS
    parent = min(parent, contours(4 * index) >> 2);
#endif
    store0(position, select(mask(index), parent, I(-1)));
}
