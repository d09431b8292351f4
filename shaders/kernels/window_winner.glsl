// Which tap gives a window's maximum: the first of equal ones, or the last NaN.

#include "lib/index.glsl"

uniform ivec4 u_dilation_down;  // divisors
uniform ivec4 u_dilation_across;

struct State { V greatest; I winner; int tap; };

V outside() { return LOWEST; }
State start() { return State(LOWEST, I(0), 0); }

State with_tap(State s, V x, V weight) {
    B wins = either(IS_GREATER(x, s.greatest), is_nan(x));
    return State(select(wins, x, s.greatest), select(wins, I(s.tap), s.winner), s.tap + 1);
}

I taps_before(I corner, ivec4 dilation) { return divided(max(-corner, 0) + dilation.x - 1, dilation); }

// Where nothing beats the padding, the first tap that is no padding wins.
I winner(State s, I top, I left, int width) {
    I first = taps_before(top, u_dilation_down) * width + taps_before(left, u_dilation_across);
    return max(s.winner, first);
}
