// Maps an element's flat index to its index in a strided view.
//
// With q[k] the flat index divided by the sizes of the k innermost axes, the view's index is
// offset + flat * innermost stride + the sum of q[k] * jump[k].
// A layout arrives as (offset, innermost stride), which is `start`, then one `axis` for each but the
// outermost, from the inside: (size, multiplier, shift, jump).

// n / size for 0 <= n < 2^31 and size >= 2, as the top of a 64-bit product: integer division is slow.
I axis_quotient(I n, ivec4 axis) {
#if WIDE_MULTIPLY
    U top, bottom;
    umulExtended(U(n), U(axis.y), top, bottom);
#else
    U high = U(n) >> 16, low = U(n) & 0xffffu;
    uint by_high = uint(axis.y) >> 16, by_low = uint(axis.y) & 0xffffu;
    U middle = high * by_low + ((low * by_low) >> 16);
    U top = high * by_high + (middle >> 16) + (((middle & 0xffffu) + low * by_high) >> 16);
#endif
    return I(top >> axis.z);
}

// The same for a size that may be 1.
I divided(I n, ivec4 axis) { return axis.x == 1 ? n : axis_quotient(n, axis); }

#if LANES == 4
// The same for lanes that are up to three past the first, with one division. They pass the end of
// an axis at most twice.
ivec4 neighbours_quotient(ivec4 n, ivec4 axis) {
    int first = axis_quotient(n.xxxx, axis).x;
    ivec4 along = n - first * axis.x;
    return first - ivec4(0, (axis.x - 1 - along.yzw) >> 31) - ivec4(0, 0, 0, (2 * axis.x - 1 - along.w) >> 31);
}
#endif

struct Walk { I quotient; I index; };

Walk walk_from(I flat_index, ivec2 start) { return Walk(flat_index, start.x + flat_index * start.y); }

Walk walk_axis(Walk walk, ivec4 axis) {
    I quotient = axis_quotient(walk.quotient, axis);
    return Walk(quotient, walk.index + quotient * axis.w);
}

#if LANES == 4
Walk walk_neighbours(Walk walk, ivec4 axis) {
    ivec4 quotient = neighbours_quotient(walk.quotient, axis);
    return Walk(quotient, walk.index + quotient * axis.w);
}

// The walk of one texel's lanes, which pass the end of an axis at most once. The lanes' own
// strides are added at the end.
struct TexelWalk { int quotient; ivec3 quotients_ahead; ivec4 index; };

TexelWalk texel_walk_from(int first, ivec2 start) {
    return TexelWalk(first, ivec3(1, 2, 3), ivec4(start.x + first * start.y));
}

TexelWalk texel_walk_axis(TexelWalk walk, ivec4 axis) {
    int quotient = axis_quotient(ivec4(walk.quotient), axis).x;
    int along = walk.quotient - quotient * axis.x;
    bvec3 passed = greaterThanEqual(ivec3(along), axis.x - walk.quotients_ahead);
    ivec4 index = walk.index + quotient * axis.w;
    return TexelWalk(quotient, ivec3(passed), select(bvec4(false, passed), index + axis.w, index));
}

ivec4 texel_walk_end(TexelWalk walk, ivec2 start) { return walk.index + LANE_OFFSETS * start.y; }
#endif

// Divides n >= 0 by an axis's size, which may be 1, and returns the remainder.
int take_remainder(inout int n, ivec4 axis) {
    int dividend = n;
    n = axis.x == 1 ? n : first_lane(axis_quotient(I(n), axis));
    return dividend - n * axis.x;
}
