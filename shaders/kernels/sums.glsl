// Exact totals of bins. Each has WORDS ints, and word w of bin b is at w * u_bins + b.
//
// A total is written in digits from -2^31 to 2^31 - 1, the least first. A float total is in units
// of the least subnormal. Three counts come before it: of the terms that are +inf or NaN, of those
// that are -inf or NaN, and of those that turn a -0 into +0.

#include "kernels/sort_keys.glsl"

uniform int u_bins;

#define RISING 0
#define FALLING 1
#define UNSIGNING 2
#define FIRST_DIGIT (FLOAT == 1 ? 3 : 0)

#define HIGH_FRACTION (WIDE == 1 ? 20 : 23)  // bits in a float's high word
#define HIGH_INFINITY (WIDE == 1 ? 0x7ff00000 : INF_BITS)

B is_negative_zero(Items x) { return both(eq(x.high, I(SIGN_BIT)), eq(x.low, I(0))); }
