// Reduces an angle by the nearest multiple of π/2. tools/fit_trigonometric.py prints the numbers.

#include "lib/quotient.glsl"

const float HALF_PI = 1.5707964;
const float HALF_PI_LOW = -4.371139e-08;
const float HALF_PI_1 = 1.5708008;
const float HALF_PI_2 = -4.4535846e-06;
const float HALF_PI_3 = -8.706138e-10;
const float HALF_PI_4 = 6.223372e-14;
const float HALF_PI_PAST_25_16 = 0.13274123;
const float TWO_OVER_PI = 0.63661975;
const uint TWO_OVER_PI_0 = 0x000000a2u;
const uint TWO_OVER_PI_1 = 0xf9836e4eu;
const uint TWO_OVER_PI_2 = 0x441529fcu;
const uint TWO_OVER_PI_3 = 0x2757d1f5u;
const uint TWO_OVER_PI_4 = 0x34ddc0dbu;
const uint TWO_OVER_PI_5 = 0x6295993cu;
const uint TWO_OVER_PI_6 = 0x439041feu;

// 6400, which is just under 2^12 quarter turns.
const int HUGE_ANGLE_BITS = 0x45c80000;

// The 96 bits of 2/π that matter to a float of this biased exponent, from 128 up. Earlier bits
// only add whole turns. Selects, since indexing an array is slow on llvmpipe.
uvec3 two_over_pi_window(int exponent) {
    bool far = (exponent & 64) != 0, odd = (exponent & 32) != 0;
    uvec4 even_words = far ? uvec4(TWO_OVER_PI_2, TWO_OVER_PI_3, TWO_OVER_PI_4, TWO_OVER_PI_5)
                           : uvec4(TWO_OVER_PI_0, TWO_OVER_PI_1, TWO_OVER_PI_2, TWO_OVER_PI_3);
    uvec4 words = odd ? uvec4(even_words.yzw, far ? TWO_OVER_PI_6 : TWO_OVER_PI_4) : even_words;
    int shift = exponent & 31;
    return (words.xyz << shift) | ((words.yzw >> 1) >> (31 - shift));
}

// significand * (whole + fraction / 2^32), wrapped to 32 bits, and off by less than 3.
int wrapped_product(int significand, uint whole, uint fraction) {
    float carry = float(significand) * (1.0 / 16777216.0) * float(int(fraction >> 8));
    return significand * int(whole) + int(carry);
}

// What is left of a finite angle of 2 or more after its nearest number of quarter turns, which
// is given modulo 4. No float32 comes within 2^-30 of a quarter turn, so 58 bits are enough.
float reduce_huge_angle(int bits, out int quarters) {
    int significand = (bits & FRACTION_MASK) | MIN_NORMAL_BITS;
    uvec3 window = two_over_pi_window(bits >> 23);
    uvec2 later = (window.xy << 28) | (window.yz >> 4);
    // Steps of 2^-30 and of 2^-58 quarter turns. The four bits that they share correct the first.
    int coarse = wrapped_product(significand, window.x, window.y);
    int fine = wrapped_product(significand, later.x, later.y);
    int mended = coarse - (fine >> 28) + 8;
    quarters = (mended + 0x20000000) >> 30;
    int steps = (mended << 2) >> 6;
    // π/2 is nearly 25/16, and that part of the product is exact in an integer.
    float leading = first_lane(opaque(T(25 * steps)));
    float rest = float(steps) * HALF_PI_PAST_25_16 + float(fine) * (HALF_PI / 268435456.0);
    rest += float(25 * steps - int(leading));
    return (leading + rest) * (1.0 / 1073741824.0);
}

// |x| less its nearest number of quarter turns, of which the low two bits are right.
// An infinite x gives NaN.
T reduce_angle(T x, out I quarters) {
    I bits = magnitude_bits(x);
    quarters = I(0);
    // Huge angles go through one lane at a time. llvmpipe runs a loop's body once even when no
    // fragment needs it, and this way four elements share that cost.
    for (int left = any_lane(ge(bits, I(HUGE_ANGLE_BITS))) ? LANES : 0; left > 0; left--) {
        int lane = first_lane(bits), skipped;
        int reduced = floatBitsToInt(reduce_huge_angle(lane, skipped));
        bool huge = lane >= HUGE_ANGLE_BITS;
        bits = shift_lanes(bits, huge ? (lane < INF_BITS ? reduced : 0x7fc00000) : lane);
        quarters = shift_lanes(quarters, huge ? skipped : 0);
    }
    T angle = intBitsToFloat(bits);
    I count = I(angle * TWO_OVER_PI + 0.5);
    quarters += count;
    T k = T(count);
    angle = opaque(angle - k * HALF_PI_1);
    angle = opaque(angle - k * HALF_PI_2);
    angle = opaque(angle - k * HALF_PI_3);
    return angle - k * HALF_PI_4;
}
