// From an element's flat index to its index in a strided view.
//
// With q[k] the flat index divided by the sizes of the k innermost axes, the view's index is
// offset + flat * innermost stride + the sum of q[k] * jump[k].
// A layout arrives as `start` = (offset, innermost stride), then one `axis` for each but the
// outermost, from the inside: (size, multiplier, shift, jump).

// n / size for 0 <= n < 2^31 and size >= 2, as the top of a 64-bit product: integer division is slow.
I axis_quotient(I n, ivec4 axis) {
    U high = U(n) >> 16, low = U(n) & 0xffffu;
    uint by_high = uint(axis.y) >> 16, by_low = uint(axis.y) & 0xffffu;
    U middle = high * by_low + ((low * by_low) >> 16);
    U top = high * by_high + (middle >> 16) + (((middle & 0xffffu) + low * by_high) >> 16);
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

Walk walk_from(I flat_index, ivec4 start) { return Walk(flat_index, start.x + flat_index * start.y); }

Walk walk_axis(Walk walk, ivec4 axis) {
    I quotient = axis_quotient(walk.quotient, axis);
    return Walk(quotient, walk.index + quotient * axis.w);
}

I index_of(Walk walk) { return walk.index; }

#if LANES == 4
// The walk of four neighbours: that of the first, and how far the others are from it.
struct Walkers { int quotient; int index; ivec3 quotients_ahead; ivec3 indices_ahead; };

Walkers walk_together(int first, ivec4 start) {
    return Walkers(first, start.x + first * start.y, ivec3(1, 2, 3), ivec3(1, 2, 3) * start.y);
}

// The first lanes may come before element 0, and then read that element.
Walkers walk_together_from_any(int first, ivec4 start) {
    ivec3 ahead = max(ivec3(1, 2, 3) + min(first, 0), 0);
    return Walkers(max(first, 0), start.x + max(first, 0) * start.y, ahead, ahead * start.y);
}

Walkers walk_axis(Walkers walk, ivec4 axis) {
    int quotient = axis_quotient(ivec4(walk.quotient), axis).x;
    int along = walk.quotient - quotient * axis.x;
    bvec3 once = greaterThanEqual(ivec3(along), axis.x - walk.quotients_ahead);
    bool twice = along >= 2 * axis.x - walk.quotients_ahead.z;
    ivec3 jumps = ivec3(once.x ? axis.w : 0, once.y ? axis.w : 0, twice ? 2 * axis.w : once.z ? axis.w : 0);
    ivec3 ahead = ivec3(once) + ivec3(0, 0, twice);
    return Walkers(quotient, walk.index + quotient * axis.w, ahead, walk.indices_ahead + jumps);
}

ivec4 index_of(Walkers walk) { return ivec4(walk.index, walk.index + walk.indices_ahead); }
#endif

// Divides n >= 0 by an axis's size, which may be 1, and returns the remainder.
int take_remainder(inout int n, ivec4 axis) {
    int dividend = n;
    n = axis.x == 1 ? n : first_lane(axis_quotient(I(n), axis));
    return dividend - n * axis.x;
}
