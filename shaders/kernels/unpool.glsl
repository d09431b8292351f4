// Each element sums the `values` of the windows that cover it, or with WINNERS, that it has won.

#include "lib/index.glsl"

uniform ivec4 u_width;  // of the result, as a divisor
uniform ivec4 u_height;
uniform ivec4 u_stride_down;  // divisors
uniform ivec4 u_stride_across;
uniform ivec4 u_windows;  // how many there are down and across, then one's height and width
uniform ivec4 u_tries;  // down and across, then the padding
#if DILATED
uniform ivec2 u_dilation;
#endif

// Along one axis, a window that may cover an element, and the tap with which it would.
struct Cover { I window; I tap; B is_real; };

Cover cover(I padded, int number, ivec4 stride, int dilation, int windows, int taps) {
#if DILATED
    if (dilation > 1) {
        I start = padded - number * dilation, window = divided(max(start, 0), stride);
        return Cover(window, I(number), both(eq(window * stride.x, start), lt(window, I(windows))));
    }
#endif
    I window = divided(padded, stride) - number, tap = padded - window * stride.x;
    return Cover(window, tap, both(lt(U(window), U(windows)), lt(tap, I(taps))));
}

void kernel(ivec2 position) {
    int texel = texel_at(position);
    I element = texel * LANES + LANE_OFFSETS, line = divided(element, u_width);
    I plane = divided(line, u_height);
    I row = line - plane * u_height.x + u_tries.z, column = element - line * u_width.x + u_tries.w;
#if DILATED
    ivec2 dilation = u_dilation;
#else
    ivec2 dilation = ivec2(1);
#endif
    V sum = V(0);
    for (int y = 0; y < u_tries.x; y++) {
        Cover down = cover(row, y, u_stride_down, dilation.x, u_windows.x, u_windows.z);
        for (int x = 0; x < u_tries.y; x++) {
            Cover across = cover(column, x, u_stride_across, dilation.y, u_windows.y, u_windows.w);
            I window = (plane * u_windows.x + down.window) * u_windows.y + across.window;
            B counts = both(down.is_real, across.is_real);
#if WINNERS
            counts = both(counts, eq(I(winners(window)), down.tap * u_windows.w + across.tap));
#endif
            sum += select(counts, V(values(window)), V(0));
        }
    }
    store0(position, epilogue(texel, sum));
}
