// Positions past the ends of an axis. A `period` is a divisor whose last word is where it turns:
// an axis that repeats backwards shows position `turn - p` at each p past its end.

#include "lib/index.glsl"

B is_outside(I at, int size) { return ge(U(at), U(size)); }

I floor_remainder(I at, ivec4 period) {
    I flip = at >> 31, size = at ^ flip;
    I remainder = size - divided(size, period) * period.x;
    return (remainder ^ flip) + (flip & period.x);
}

I repeated(I at, int size, ivec4 period) {
    I within = floor_remainder(at, period);
    return select(lt(within, I(size)), within, period.w - within);
}
