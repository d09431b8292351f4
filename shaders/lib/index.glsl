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

struct Walk { I quotient; I index; };

Walk walk_from(I flat_index, ivec4 start) { return Walk(flat_index, start.x + flat_index * start.y); }

Walk walk_axis(Walk walk, ivec4 axis) {
    I quotient = axis_quotient(walk.quotient, axis);
    return Walk(quotient, walk.index + quotient * axis.w);
}

// The same for four neighbouring elements, with one division: the other lanes are at most three
// ahead, so they pass the end of an axis at most twice.
Walk walk_neighbours(Walk walk, ivec4 axis) {
    int first = axis_quotient(walk.quotient.xxxx, axis).x;
    ivec4 along = walk.quotient - first * axis.x;
    ivec4 quotient = first - ((axis.x - 1 - along) >> 31) - ((2 * axis.x - 1 - along) >> 31);
    return Walk(quotient, walk.index + quotient * axis.w);
}

// Divides n >= 0 by an axis's size, which may be 1, and returns the remainder.
int take_remainder(inout int n, ivec4 axis) {
    int dividend = n;
    n = axis.x == 1 ? n : first_lane(axis_quotient(I(n), axis));
    return dividend - n * axis.x;
}
