// What the kernels that slide a window over planes share. One of window_filter, window_sum,
// window_maximum and window_winner comes before, and defines:
//   V outside()                             the value of the padding
//   State start()                           the total of no taps
//   State with_tap(State s, V x, V weight)
//   V total(State s), or `winner`

#include "lib/index.glsl"

uniform ivec4 u_width;  // of the result, as a divisor
uniform ivec4 u_height;
uniform ivec4 u_image;  // a plane's height and width, then the window's
uniform ivec4 u_steps;  // the stride down and across, then the dilation
uniform ivec2 u_padding;  // above and to the left
#if WEIGHTED
uniform ivec4 u_filters;  // divisors
uniform ivec4 u_filters_a_channel;
#endif

// An output's window: its plane's first row among all rows, its corner, and its first weight.
struct Window { int plane; int top; int left; int weights; int column; };

Window window_of(int element) {
    Window window;
    window.column = take_remainder(element, u_width);
    window.left = window.column * u_steps.y - u_padding.y;
    window.top = take_remainder(element, u_height) * u_steps.x - u_padding.x;
    window.weights = 0;
#if WEIGHTED
    int image = element;
    window.weights = take_remainder(image, u_filters) * u_image.z * u_image.w;
    take_remainder(element, u_filters_a_channel);
#endif
    window.plane = element * u_image.x;
    return window;
}

B in_range(I at, int size) { return lt(U(at), U(size)); }

#if WINNER
#define Total I
Total total_at(State s, I top, I left) { return winner(s, top, left, u_image.w); }
#define stored(total) U(total)
#else
#define Total V
#define total_at(s, top, left) total(s)
#define stored(total) (total)
#endif
