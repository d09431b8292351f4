// Evenly spaced floats, each as good as a float64 one rounded. They are counted from a pivot, the
// element nearest zero, so that the sum never cancels. It is made in pairs of floats, scaled to
// about 1 so that no part leaves the normal range.

#include "lib/exact.glsl"
#include "lib/half.glsl"

uniform ivec4 u_line;  // the pivot's value and the step, each as a high and a low part
uniform ivec2 u_scale;  // two powers of two that undo the scaling
uniform ivec3 u_exact_at;  // the pivot, the last element and the first
uniform ivec3 u_exact;  // their values

T from_bits(int bits) { return intBitsToFloat(I(bits)); }

// a + b, rounded, with what the rounding lost added to `lost`.
T tracked_sum(T a, T b, inout T lost) {
    B in_order = ge(magnitude_bits(a), magnitude_bits(b));
    T error;
    T total = ordered_sum(select(in_order, a, b), select(in_order, b, a), error);
    lost = opaque(lost + error);
    return total;
}

void kernel(ivec2 position) {
    I index = place(texel_at(position));
    I steps = index - u_exact_at.x;
    // Each part of the count is exactly a float.
    I few = (abs(steps) & 0xfff) * sign(steps);
    T coarse = T(steps - few), fine = T(few);
    T coarse_error, fine_error;
    T far = exact_product(coarse, from_bits(u_line.z), coarse_error);
    T near = exact_product(fine, from_bits(u_line.z), fine_error);
    T low_parts = T(steps) * from_bits(u_line.w) + from_bits(u_line.y);
    T lost = opaque(coarse_error + fine_error + low_parts);
    T total = tracked_sum(far, near, lost);
    total = tracked_sum(total, from_bits(u_line.x), lost);
    T value = opaque(opaque(total + lost) * from_bits(u_scale.x)) * from_bits(u_scale.y);
#if HALF
    value = round_to_half(value);
#endif
    value = opaque(value);
    for (int at = 0; at < 3; at++) {
        value = select(eq(index, I(u_exact_at[at])), from_bits(u_exact[at]), value);
    }
    store0(position, value);
}
