// Any window: each lane reads each of its taps.

#include "kernels/window.glsl"

void kernel(ivec2 position) {
    int texel = texel_at(position);
#if LANES == 4
    Window a = window_of(4 * texel), b = window_of(4 * texel + 1);
    Window c = window_of(4 * texel + 2), d = window_of(4 * texel + 3);
    I plane = I(a.plane, b.plane, c.plane, d.plane), top = I(a.top, b.top, c.top, d.top);
    I left = I(a.left, b.left, c.left, d.left);
    I weight = I(a.weights, b.weights, c.weights, d.weights);
#else
    Window a = window_of(texel);
    I plane = a.plane, top = a.top, left = a.left, weight = a.weights;
#endif
    State state = start();
    for (int down = 0; down < u_image.z; down++) {
        I row = top + down * u_steps.z;
        for (int across = 0; across < u_image.w; across++) {
            I column = left + across * u_steps.w;
            B inside = both(in_range(row, u_image.x), in_range(column, u_image.y));
            V tap = select(inside, V(x((plane + row) * u_image.y + column)), outside());
#if WEIGHTED
            state = with_tap(state, tap, V(weights(weight++)));
#else
            state = with_tap(state, tap, tap);
#endif
        }
    }
    store0(position, epilogue(texel, stored(total_at(state, top, left))));
}
