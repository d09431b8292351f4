// Quotients and remainders.

#include "lib/quotient.glsl"
#include "lib/rough.glsl"
#include "ops/fixed_point.glsl"

T op_divide(T a, T b) { return accurate_divide(a, b); }
T op_reciprocal(T x) { return accurate_divide(T(1.0), x); }

// The 24-bit integer that, times a power of two, is |x|.
I significand_of(T x) { return (floatBitsToInt(x) & FRACTION_MASK) | MIN_NORMAL_BITS; }

B signs_differ(T a, T b) { return lt(floatBitsToInt(a) ^ floatBitsToInt(b), I(0)); }
B counts_as_zero(T x) { return lt(magnitude_bits(x), I(MIN_NORMAL_BITS)); }

T op_floor_divide_float(T a, T b) {
    T quotient = accurate_divide(a, b);
    // Rounding may have lifted the quotient onto a whole number. The exact residual tells.
    I top = significand_of(a), bottom = significand_of(b);
    I residual = (top << select(lt(top, bottom), I(24), I(23))) - significand_of(quotient) * bottom;
    B negative = signs_differ(a, b);
    B lifted = select(negative, gt(residual, I(0)), lt(residual, I(0)));
    B underflowed = both(negative, both(is_finite(b), invert(counts_as_zero(a))));
    lifted = select(counts_as_zero(quotient), underflowed, lifted);
    // Past 2^24 not every whole number is a float32, and the rounded quotient stands.
    lifted = both(lifted, le(magnitude_bits(quotient), I(0x4b800000)));
    T whole = floor(quotient);
    return with_sign_of(select(both(lifted, eq(whole, quotient)), whole - 1.0, whole), quotient);
}

// The bits that one step of long division finds. A division 3 ULP off gets them to within one.
const int BITS_A_STEP = 18;

// |a| modulo |b|, in steps of b's last bit, by long division. Needs |a| >= |b|.
I significand_modulo(T a, T b) {
    I divisor = significand_of(b), rest = significand_of(a);
    I gap = max((magnitude_bits(a) >> 23) - (magnitude_bits(b) >> 23), 0);
    T inverse = rough_divide(T(1.0), T(divisor));
    do {
        I shift = min(gap, BITS_A_STEP);
        I digits = I(floor(T(rest) * power_of_two(shift) * inverse));
        rest = (rest << shift) - digits * divisor;
        gap -= shift;
    } while (any_lane(gt(gap, I(0))));
    rest += divisor & (rest >> 31);
    return select(ge(rest, divisor), rest - divisor, rest);
}

// The size of a remainder: `steps` of b's last bit, or `undivided` where |a| < |b|.
T remainder_size(T a, T b, I steps, T undivided) {
    T size = opaque(T(steps) * (1.0 / 8388608.0)) * binade(b);
    size = select(lt(magnitude_bits(a), magnitude_bits(b)), undivided, size);
    return select(either(is_inf(a), counts_as_zero(b)), NAN, size);
}

T op_fmod_float(T a, T b) {
    return with_sign_of(remainder_size(a, b, significand_modulo(a, b), a), a);
}

T op_remainder_float(T a, T b) {
    I steps = significand_modulo(a, b);
    B opposed = signs_differ(a, b);
    steps = select(both(opposed, ne(steps, I(0))), significand_of(b) - steps, steps);
    T undivided = select(opposed, select(counts_as_zero(a), T(0.0), a + b), a);
    return with_sign_of(remainder_size(a, b, steps, undivided), b);
}

// a / b and a % b, both 0 where b is 0. The driver's integer division is slow, so two float
// estimates, each low by less than a part in 2^18, and a last step find the quotient.
U unsigned_divide(U a, U b, out U rest) {
    B nonzero = ne(b, U(0u));
    T inverse = select(nonzero, rough_divide(T(0.999998), T(b)), T(0.0));
    U quotient = U(T(a) * inverse);
    quotient += U(T(a - quotient * b) * inverse);
    rest = a - quotient * b;
    B one_more = ge(rest, b);
    rest = select(nonzero, select(one_more, rest - b, rest), U(0u));
    return quotient + U(both(one_more, nonzero));
}

// x, negated where `negative` is -1 and unchanged where it is 0.
I negated_where(I negative, I x) { return (x ^ negative) - negative; }

// a // b and a % b as Python has them, both 0 where b is 0.
I floored_divide(I a, I b, out I rest) {
    // For n > 0, floor(-n / d) is ~((n - 1) / d), and the remainder is counted from the far end.
    I opposed = select(both(ne(a, I(0)), ne(b, I(0))), (a ^ b) >> 31, I(0));
    U divisor = unsigned_magnitude(b), left;
    U quotient = unsigned_divide(unsigned_magnitude(a) + U(opposed), divisor, left);
    rest = negated_where(b >> 31, (I(left) ^ opposed) + (I(divisor) & opposed));
    return I(quotient) ^ opposed;
}

U unsigned_modulo(U a, U b) {
    U rest;
    unsigned_divide(a, b, rest);
    return rest;
}

U op_floor_divide_uint(U a, U b) {
    U rest;
    return unsigned_divide(a, b, rest);
}

I op_floor_divide_int(I a, I b) {
    I rest;
    return floored_divide(a, b, rest);
}

U op_remainder_uint(U a, U b) { return unsigned_modulo(a, b); }

I op_remainder_int(I a, I b) {
    I rest;
    floored_divide(a, b, rest);
    return rest;
}

U op_fmod_uint(U a, U b) { return unsigned_modulo(a, b); }

I op_fmod_int(I a, I b) {
    return negated_where(a >> 31, I(unsigned_modulo(unsigned_magnitude(a), unsigned_magnitude(b))));
}
