// Tests and changes floats through their bits, which no driver's arithmetic can get wrong.

// Never set, so always zero, but the compiler cannot know that.
uniform int u_zero;

// Hides x from the optimiser, which would fold (x + c) - c, x * 0. and exp(log(x)).
T opaque(T x) { return intBitsToFloat(floatBitsToInt(x) | u_zero); }

// Hides x so that it differs from opaque(x) too: x - x must stay NaN for an infinite x.
T distinct(T x) { return intBitsToFloat(floatBitsToInt(x) ^ u_zero); }

const int SIGN_BIT = -0x7fffffff - 1;
const int INF_BITS = 0x7f800000;
#define INF intBitsToFloat(I(INF_BITS | u_zero))
#define NAN intBitsToFloat(I(0x7fc00000 | u_zero))

I magnitude_bits(T x) { return floatBitsToInt(x) & 0x7fffffff; }
B is_nan(T x) { return gt(magnitude_bits(x), I(INF_BITS)); }
B is_inf(T x) { return eq(magnitude_bits(x), I(INF_BITS)); }
B is_finite(T x) { return lt(magnitude_bits(x), I(INF_BITS)); }
B sign_bit(T x) { return lt(floatBitsToInt(x), I(0)); }

T magnitude(T x) { return intBitsToFloat(magnitude_bits(x)); }
T negated(T x) { return intBitsToFloat(floatBitsToInt(x) ^ SIGN_BIT); }
T with_sign_of(T x, T y) { return intBitsToFloat(magnitude_bits(x) | (floatBitsToInt(y) & SIGN_BIT)); }

// x, negated where y is negative.
T times_sign_of(T x, T y) { return intBitsToFloat(floatBitsToInt(x) ^ (floatBitsToInt(y) & SIGN_BIT)); }

// 2^n, for n from -126 to 127.
T power_of_two(I n) { return intBitsToFloat((n + 127) << 23); }

// The low `bits` bits of x, as a narrow integer holds them.
I wrap(I x, int bits) { return (x << (32 - bits)) >> (32 - bits); }
U wrap(U x, int bits) { return (x << (32 - bits)) >> (32 - bits); }
