// Points each element of the mask at its earliest neighbour in it, or at itself. Others get -1.

void kernel(ivec2 position) {
    I index = texel_at(position) * LANES + LANE_OFFSETS, edges = edges_at(index), parent = index;
    for (int link = 0; link < LINKS; link++) {
        I other = neighbour(index, edges, link);
        parent = select(mask(other), min(parent, other), parent);
    }
    store0(position, select(mask(index), parent, I(-1)));
}
