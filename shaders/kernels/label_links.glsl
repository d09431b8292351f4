// The links between a picture's neighbours. `u_sizes` has its RANK axes from the last, as `divided`
// takes them. A row of `u_links` is a flat distance, and the edges that the link would cross.

#include "lib/index.glsl"

// Two bits for each axis, which say that the element is its first, and its last.
I edges_at(I index) {
    I edges = I(0);
    for (int axis = 0; axis < RANK; axis++) {
        ivec4 size = u_sizes(axis);
        I rest = divided(index, size), along = index - rest * size.x;
        edges |= (I(eq(along, I(0))) + 2 * I(eq(along, I(size.x - 1)))) << (2 * axis);
        index = rest;
    }
    return edges;
}

// The neighbour along a link, or the element itself where the picture has none.
I neighbour(I index, I edges, int link) {
    ivec4 row = u_links(link);
    return select(eq(edges & row.y, I(0)), index + row.x, index);
}
