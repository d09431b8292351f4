// Reduces a float64 angle by the nearest multiple of π/2.

#include "lib/double_exact.glsl"
#include "lib/double_tables.glsl"

const int DOUBLE_HUGE_ANGLE_BITS = 0x41300000;  // 2^20, in the high word

// The 192 bits of 2/π that matter to a double of this exponent, as eight digits of 24 bits.
// Earlier bits only add whole turns. Selects, since indexing an array is slow on llvmpipe.
void two_over_pi_digits(int exponent, out uvec4 early, out uvec4 late) {
    bool skip = (exponent & 512) != 0;
    uvec4 a = skip ? TWO_OVER_PI_ROW4 : TWO_OVER_PI_ROW0, b = skip ? TWO_OVER_PI_ROW5 : TWO_OVER_PI_ROW1;
    uvec4 c = skip ? TWO_OVER_PI_ROW6 : TWO_OVER_PI_ROW2, d = skip ? TWO_OVER_PI_ROW7 : TWO_OVER_PI_ROW3;
    uvec4 e = skip ? TWO_OVER_PI_ROW8 : TWO_OVER_PI_ROW4, f = skip ? TWO_OVER_PI_ROW9 : TWO_OVER_PI_ROW5;
    skip = (exponent & 256) != 0;
    a = skip ? c : a; b = skip ? d : b; c = skip ? e : c; d = skip ? f : d;
    skip = (exponent & 128) != 0;
    a = skip ? b : a; b = skip ? c : b; c = skip ? d : c;
    skip = (exponent & 64) != 0;
    a = skip ? uvec4(a.zw, b.xy) : a; b = skip ? uvec4(b.zw, c.xy) : b;
    skip = (exponent & 32) != 0;
    a = skip ? uvec4(a.yzw, b.x) : a; b = skip ? b.yzww : b;
    int shift = exponent & 31;
    a = (a << shift) | ((uvec4(a.yzw, b.x) >> 1) >> (31 - shift));
    b = (b << shift) | ((b.yzww >> 1) >> (31 - shift));
    early = uvec4(a.x >> 8, (a.x << 16) | (a.y >> 16), (a.y << 8) | (a.z >> 24), a.z) & 0xffffffu;
    late = uvec4(a.w >> 8, (a.w << 16) | (b.x >> 16), (b.x << 8) | (b.y >> 24), b.y) & 0xffffffu;
}

double opaque_lane(double x) { return first_double(opaque(D(x))); }

// One column of a long multiplication. It is below 2^50, and so exact.
double digit_column(uvec3 a, uvec3 b) {
    ivec3 p = ivec3(a), q = ivec3(b);
    return opaque_lane(double(p.x) * double(q.x) + double(p.y) * double(q.y) + double(p.z) * double(q.z));
}

// What is left of a finite angle of 2^20 or more after its nearest number of quarter turns, which
// is given modulo 4. No float64 comes within 2^-62 of a quarter turn, so 117 bits are enough.
double reduce_huge_angle(uint low_bits, uint high_bits, out int quarters) {
    const double digit = 5.9604644775390625e-08lf;  // 2^-24
    uvec4 early, late;
    two_over_pi_digits(int(high_bits >> 20) - 1023, early, late);
    uvec3 angle = uvec3(low_bits, (low_bits >> 24) | (high_bits << 8), ((high_bits >> 16) & 15u) | 16u);
    angle &= 0xffffffu;
    // The first column's high bits are whole turns, and the next adds to the rest exactly.
    uvec3 first = angle * early.xyz;
    double turns = double(int((first.x + first.y + first.z) & 0xffffffu));
    turns = (turns + digit_column(angle, early.yzw) * digit) * (4.0 * digit);
    quarters = int(turns + 0.5);
    turns = opaque_lane(turns - double(quarters));

    // The other columns are added with what each sum loses.
    const double unit = 4.0 * digit * digit * digit;
    double next = digit_column(angle, uvec3(early.zw, late.x)) * unit;
    double high = opaque_lane(turns + next);
    double low = opaque_lane(next - opaque_lane(high - turns));
    low = opaque_lane(low + digit_column(angle, uvec3(early.w, late.xy)) * (unit * digit));
    double lead = first_double(high_third(D(high + low)));
    double last = digit_column(angle, late.xyz) + digit_column(angle, late.yzw) * digit;
    low = opaque_lane(opaque_lane(high - lead) + low) + last * (unit * digit * digit);
    return lead * D_HALF_PI_1 + opaque_lane(lead * (D_HALF_PI_2 + D_HALF_PI_3) + low * D_HALF_PI);
}

// |x| less its nearest number of quarter turns, of which the low two bits are right.
// An infinite x gives NaN.
D reduce_angle(D x, out I quarters) {
    I low_bits = I(words_of(x).lo), high_bits = high_word(x) & 0x7fffffff;
    quarters = I(0);
    // Huge angles go through one lane at a time, as in angle.glsl.
    for (int left = any_lane(ge(high_bits, I(DOUBLE_HUGE_ANGLE_BITS))) ? LANES : 0; left > 0; left--) {
        uvec2 lane = uvec2(first_lane(low_bits), first_lane(high_bits));
        int skipped;
        uvec2 reduced = unpackDouble2x32(reduce_huge_angle(lane.x, lane.y, skipped));
        reduced.y = lane.y < DOUBLE_INF_BITS ? reduced.y : 0x7ff80000u;
        bool huge = int(lane.y) >= DOUBLE_HUGE_ANGLE_BITS;
        low_bits = shift_lanes(low_bits, int(huge ? reduced.x : lane.x));
        high_bits = shift_lanes(high_bits, int(huge ? reduced.y : lane.y));
        quarters = shift_lanes(quarters, huge ? skipped : 0);
    }
    D angle = double_from_words(U(low_bits), U(high_bits));
    I count;
    D k = nearest_step(angle * D_TWO_OVER_PI, count);
    quarters += count;
    D low;
    angle = ordered_sum(opaque(angle - k * D_HALF_PI_1), opaque(k * -D_HALF_PI_2), low);
    return opaque(opaque(angle + opaque(low - k * D_HALF_PI_3)) - k * D_HALF_PI_4);
}
