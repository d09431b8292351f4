// Normal numbers in float64, made as ops/random.glsl makes them, with a second word for low bits.

#include "lib/double_logarithm.glsl"
#include "lib/double_turns.glsl"
#include "lib/philox.glsl"

const double WORD_SCALE = 2.3283064365386963e-10lf;  // 2^-32

// Between 0 and 1, and neither.
D open_uniform_from(U high, U low) {
    return at_most(opaque(D(high) + opaque(D(low) + 0.5) * WORD_SCALE) * WORD_SCALE, D(0.9999999999999999lf));
}

D double_normal_from(WordPair high, WordPair low, I index) {
    D radius = quick_sqrt(-2.0 * positive_log(open_uniform_from(high.even, low.even)));
    D rest = opaque(D(I(high.odd << 2)) + D(low.odd) * (4.0 * WORD_SCALE));
    D cosine, sine;
    I quarters = I((high.odd + 0x20000000u) >> 30);
    cosine_and_sine(opaque(rest * (1.5707963267948966lf * WORD_SCALE)), quarters, cosine, sine);
    return radius * select(is_odd_element(index), sine, cosine);
}
