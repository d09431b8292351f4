// Windows of neighbouring columns, at a STRIDE of 1 or 2. Three taps of four neighbouring outputs
// lie in a strip of nine elements, which three fetches cover wherever it starts.

#include "kernels/window.glsl"

struct Strip { V low; V high; V last; };  // `last` has only its first lane

Strip strip_from(V a, V b, V c, int by) {
    return Strip(slide(a, b, by), slide(b, c, by), slide(c, c, by));
}

Strip image_strip(Window window, int down, int across) {
    int row = window.top + down * u_steps.z, column = window.left + across;
    int first = (window.plane + row) * u_image.y + column, texel = first >> 2;
    Strip strip = strip_from(V(x(texel)), V(x(texel + 1)), V(x(texel + 2)), first);
    int width = uint(row) < uint(u_image.x) ? u_image.y : 0;
    I columns = column + LANE_OFFSETS;
    return Strip(
        select(in_range(columns, width), strip.low, outside()),
        select(in_range(columns + 4, width), strip.high, outside()),
        select(in_range(columns + 8, width), strip.last, outside()));
}

Strip weight_strip(int first) {
#if WEIGHTED
    int texel = first >> 2;
    return strip_from(V(weights(texel)), V(weights(texel + 1)), V(weights(texel + 2)), first);
#else
    return Strip(V(0), V(0), V(0));
#endif
}

// Adds the first `taps` taps of a strip, up to three.
State with_strip(State state, Strip s, V weight, int taps) {
#if STRIDE == 1
    V first = s.low, second = spliced(s.low, .yzw, s.high, .x), third = spliced(s.low, .zw, s.high, .xy);
#else
    V first = spliced(s.low, .xz, s.high, .xz), second = spliced(s.low, .yw, s.high, .yw);
    V third = spliced(first, .yzw, s.last, .x);
#endif
    state = with_tap(state, first, swizzled(weight, .x));
    if (taps > 1) state = with_tap(state, second, swizzled(weight, .y));
    if (taps > 2) state = with_tap(state, third, swizzled(weight, .z));
    return state;
}

// The totals of `window` and of the three to its right.
Total four_totals(Window window) {
    State state = start();
#if THREE_BY_THREE
    Strip nine = weight_strip(window.weights);
    state = with_strip(state, image_strip(window, 0, 0), nine.low, 3);
    state = with_strip(state, image_strip(window, 1, 0), spliced(nine.low, .w, nine.high, .xyz), 3);
    state = with_strip(state, image_strip(window, 2, 0), spliced(nine.high, .zw, nine.last, .xx), 3);
#else
    for (int down = 0; down < u_image.z; down++) {
        for (int across = 0; across < u_image.w; across += 3) {
            V weight = weight_strip(window.weights + down * u_image.w + across).low;
            state = with_strip(state, image_strip(window, down, across), weight, u_image.w - across);
        }
    }
#endif
    return total_at(state, I(window.top), window.left + STRIDE * LANE_OFFSETS);
}

void kernel(ivec2 position) {
    int texel = texel_at(position), lane = 0;
    Total value = Total(0);
    // Once for each row of the result that the texel reaches into.
    do {
        Window window = window_of(4 * texel + lane);
        Total totals = four_totals(window);
        value = select(ge(LANE_OFFSETS, I(lane)), slide(totals, totals, -lane), value);
        lane += u_width.x - window.column;
    } while (lane < 4);
    store0(position, epilogue(texel, stored(value)));
}
