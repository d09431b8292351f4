// One part of a sum of products, each read where it lies.
// The lanes are neighbouring sums, or with LANES_SHARE_SUM neighbouring terms of one sum.

#include "kernels/product_numbers.glsl"
#include "lib/index.glsl"

uniform ivec4 u_split;  // divides the texel's number into an output and a part
uniform ivec2 u_inner;  // the terms in a part, and in the whole sum
#if BOUNDED
uniform ivec2 u_image;  // height and width
#endif

#if LANES_SHARE_SUM
#define BY_OUTPUT(indices) I(first_lane(indices))
#define BY_TERM(indices) (indices)
const int TERMS_A_STEP = LANES;
#else
#define BY_OUTPUT(indices) (indices)
#define BY_TERM(indices) I(first_lane(indices))
const int TERMS_A_STEP = 1;
#endif

void kernel(ivec2 position) {
    int major = texel_at(position);
    int minor = take_remainder(major, u_split);
#if LANES_SHARE_SUM
    int first = major, part = minor;
#else
    int first = minor * LANES, part = major;
#endif
    I left_first = BY_OUTPUT(left_start(first)), right_first = BY_OUTPUT(right_start(first));
#if BOUNDED
    I top = BY_OUTPUT(y_start(first)), edge = BY_OUTPUT(x_start(first));
#endif
    int begin = part * u_inner.x, end = min(begin + u_inner.x, u_inner.y);
    V sum = ZERO;
    for (int term = begin; term < end; term += TERMS_A_STEP) {
        V a = left(left_first + BY_TERM(left_step(term)));
        V b = right(right_first + BY_TERM(right_step(term)));
#if BOUNDED
        U y = U(top + BY_TERM(y_step(term))), x = U(edge + BY_TERM(x_step(term)));
        b = select(both(lt(y, U(u_image.x)), lt(x, U(u_image.y))), b, ZERO);
#endif
#if LANES_SHARE_SUM
        sum = plus(sum, select(lt(term + LANE_OFFSETS, I(end)), times(a, b), ZERO));
#else
        sum = plus(sum, times(a, b));
#endif
    }
    store0(position, epilogue(texel_at(position), sum));
}
