// Stores `base`, with `x` in place of a strided view of it. Each stride is longer than the reach
// of the axes inside it, so dividing by the strides finds an element's place in the view.

#include "lib/index.glsl"

uniform ivec2 u_run;  // the view's offset, and the length of its runs of neighbours
// The table u_axes has a row for each of the RANK axes outside a run: (stride, multiplier, shift, size).

void kernel(ivec2 position) {
    int texel = texel_at(position);
    I rest = texel * LANES + LANE_OFFSETS - u_run.x;
    B inside = ge(rest, I(0));
    I run = I(0);
    for (int axis = 0; axis < RANK; axis++) {
        I steps = axis_quotient(rest, u_axes(axis));
        inside = both(inside, lt(steps, I(u_axes(axis).w)));
        rest -= steps * u_axes(axis).x;
        run = run * u_axes(axis).w + steps;
    }
    inside = both(inside, lt(rest, I(u_run.y)));
    V value = x(select(inside, run * u_run.y + rest, I(0)));
    store0(position, select(inside, value, base(texel)));
}
