// Joins the parts `x0`, `x1`... side by side, in rows. There are two to four OPERANDS.

#include "lib/index.glsl"

uniform ivec4 u_row;  // divides by the length of the result's rows
uniform ivec4 u_starts;
uniform ivec4 u_lengths;

// Lanes outside the part ask for its nearest element, so that they share a fetch.
I index_in(int part, I row, I column) {
    return row * u_lengths[part] + clamp(column - u_starts[part], 0, u_lengths[part] - 1);
}

void kernel(ivec2 position) {
    I index = texel_at(position) * LANES + LANE_OFFSETS;
    I row = axis_quotient(index, u_row);
    I column = index - row * u_row.x;
    V result = x0(index_in(0, row, column));
    result = select(ge(column, I(u_starts[1])), x1(index_in(1, row, column)), result);
#if OPERANDS > 2
    result = select(ge(column, I(u_starts[2])), x2(index_in(2, row, column)), result);
#endif
#if OPERANDS > 3
    result = select(ge(column, I(u_starts[3])), x3(index_in(3, row, column)), result);
#endif
    store0(position, result);
}
