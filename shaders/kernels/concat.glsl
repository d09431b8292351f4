// Joins the parts `x0`, `x1`... side by side, in rows. EACH_PART is a PART for each, in order.

uniform ivec4 u_row;  // divides by the length of the result's rows
uniform ivec4 u_starts;
uniform ivec4 u_lengths;

// Lanes outside the part ask for its nearest element, so that they share a fetch.
I index_in(int part, I row, I column) {
    return row * u_lengths[part] + clamp(column - u_starts[part], 0, u_lengths[part] - 1);
}

#define PART(x, n) result = select(ge(column, I(u_starts[n])), x(index_in(n, row, column)), result);

void kernel(ivec2 position) {
    I index = texel_at(position) * LANES + LANE_OFFSETS;
    I row = axis_quotient(index, u_row);
    I column = index - row * u_row.x;
    V result = V(0);
    EACH_PART
    store0(position, result);
}
