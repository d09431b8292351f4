// For every u_stride-th place of each line, the place with the least cost plus squared distance.
// That never moves back along a line, so it lies between the answers of the `coarse` pass before.

#include "lib/index.glsl"

uniform int u_length;
uniform int u_stride;
uniform int u_coarse_places;
uniform int u_last;    // of the output's elements
uniform ivec4 u_inner;  // as `divided` takes them
uniform ivec4 u_places;

void kernel(ivec2 position) {
    I index = min(texel_at(position) * LANES + LANE_OFFSETS, u_last);
    I row = divided(index, u_inner), inner = index - row * u_inner.x;
    I outer = divided(row, u_places), number = row - outer * u_places.x, place = number * u_stride;
    I before = number / RADIX, known = (outer * u_coarse_places + before) * u_inner.x + inner;
    I at = coarse(known), last = coarse(known + u_inner.x);
    last = select(lt(before + 1, I(u_coarse_places)), last, I(u_length - 1));

    // Nothing farther away than this can beat the place's own cost.
    I line = outer * u_length * u_inner.x + inner, nearest = at;
    V scale = weight(0), own = costs(line + place * u_inner.x), least = V(-1);
    I reach = I(min(sqrt(abs(T(own / scale))) * 1.001, T(u_length))) + 1;
    reach = select(lt(own, V(0)), I(u_length), reach);
    at = max(at, place - reach);
    last = max(at, min(last, place + reach));

    for (; any_lane(le(at, last)); at++) {
        I other = min(at, last), gap = other - place;
        V cost = costs(line + other * u_inner.x), total = cost + scale * V(gap * gap);
        B wins = both(ge(cost, V(0)), either(lt(total, least), lt(least, V(0))));
        least = select(wins, total, least);
        nearest = select(wins, other, nearest);
    }
    store0(position, nearest);
}
