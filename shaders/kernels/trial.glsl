// The kernel that is timed to learn a driver's speed: two reads, a write, and as much of the math
// library's arithmetic as u_rounds asks for.

#include "lib/exponential.glsl"

uniform int u_rounds;

void kernel(ivec2 position) {
    int texel = texel_at(position);
    T y = fetch(first, first_grid, texel) + fetch(second, second_grid, texel);
    for (int done = 0; done < u_rounds; done++) {
        y = accurate_exp(-y);
    }
    store0(position, y);
}
