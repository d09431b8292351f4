// Copies 3-d boxes of `x`, each into a larger block of zeros (its room), whose last axis is whole texels.

#include "kernels/product_numbers.glsl"
#include "lib/index.glsl"

// The table u_room holds divisors: the first two sizes, and the last one in texels.
uniform ivec3 u_margin;
uniform ivec3 u_box;
uniform ivec3 u_strides;

void kernel(ivec2 position) {
    int box = texel_at(position);
    I depth = take_remainder(box, u_room(2)) * LANES + LANE_OFFSETS - u_margin.z;
    int column = take_remainder(box, u_room(1)) - u_margin.y;
    int row = take_remainder(box, u_room(0)) - u_margin.x;
    bool in_plane = uint(row) < uint(u_box.x) && uint(column) < uint(u_box.y);
    B inside = both(B(in_plane), lt(U(depth), U(u_box.z)));
    int first = first_lane(corner(box)) + row * u_strides.x + column * u_strides.y;
    // Lanes outside the box read what another lane reads, which costs no fetch.
    I index = (first + clamp(depth, 0, u_box.z - 1) * u_strides.z) * int(in_plane);
    store0(position, select(inside, x(index), ZERO));
}
