// exact_native.glsl for a driver without doubles, in integer arithmetic on a float64's bits.
// Subnormals count as zero. Infinity and NaN survive the addition of a small number, and no more.

#include "lib/long.glsl"

#define Exact U64
#define ZERO_BITS U64(U(0), U(0))

const uint SIGN_WORD = 0x80000000u;
const uint FLOAT_REBIAS = 896u << 20;

I exponent_of(U64 x) { return I((x.hi >> 20) & 0x7ffu); }
U64 size_of(U64 x) { return U64(x.lo, x.hi & ~SIGN_WORD); }
B sign_bit(U64 x) { return ge(x.hi, U(SIGN_WORD)); }
B is_zero(U64 x) { return eq(exponent_of(x), I(0)); }
B is_nan(U64 x) { return is_less(U64(U(0), U(0x7ff00000u)), size_of(x)); }

// With its leading 1 at bit 62, which leaves room for a carry above and for ten bits below.
U64 significand_of(U64 x) {
    U hi = (((x.hi & 0xfffffu) | 0x100000u) << 10) | (x.lo >> 22);
    return select(is_zero(x), ZERO_BITS, U64(x.lo << 10, hi));
}

// The float64 nearest to significand * 2^(exponent - 1085), ties to even, with the top bit of `sign`.
U64 rounded_bits(U sign, I exponent, U64 significand) {
    I length = bit_length(significand), biased = exponent + length - 63;
    U64 top = long_shift_left(significand, U(64 - length) & 63u);
    U64 kept = U64((top.lo >> 11) | (top.hi << 21), top.hi >> 11);
    U up = U(gt((top.lo & 0x7ffu) + (kept.lo & 1u), U(0x400)));
    U64 bits = long_add(kept, U64(up, U(min(biased, 2047) - 1) << 20));
    bits = select(either(eq(length, I(0)), lt(biased, I(1))), ZERO_BITS, bits);
    return U64(bits.lo, bits.hi | (sign & SIGN_WORD));
}

U64 exact(U64 bits) { return bits; }
U64 exact(U x) { return rounded_bits(U(0), I(1085), extended(x)); }
U64 exact(I x) { return rounded_bits(U(x), I(1085), extended(U(abs(x)))); }

U64 exact(T x) {
    U size = U(magnitude_bits(x));
    U hi = (size >> 3) + select(is_finite(x), U(FLOAT_REBIAS), U(2u * FLOAT_REBIAS));
    U64 bits = select(lt(size, U(0x800000)), ZERO_BITS, U64(size << 29, hi));
    return U64(bits.lo, bits.hi | (floatBitsToUint(x) & SIGN_WORD));
}

// For x from 0 to 1.
T as_float(U64 x) {
    U bits = (((x.hi - FLOAT_REBIAS) << 3) | (x.lo >> 29)) + ((x.lo >> 28) & 1u);
    return uintBitsToFloat(select(gt(exponent_of(x), I(896)), bits, U(0)));
}

U64 plus(U64 a, U64 b) {
    B swapped = is_less(size_of(a), size_of(b));
    U64 large = select(swapped, b, a), small = select(swapped, a, b);
    U gap = U(min(exponent_of(large) - exponent_of(small), 63));
    U64 whole = significand_of(small), aligned = long_shift_right(whole, gap);
    // The lowest bit records that some were shifted out, which is all that rounding needs.
    aligned.lo |= U(invert(is_equal(long_shift_left(aligned, gap), whole)));
    B subtracts = ge(a.hi ^ b.hi, U(SIGN_WORD));
    U64 total = long_add(significand_of(large), long_negate_where(subtracts, aligned));
    return rounded_bits(large.hi, exponent_of(large), total);
}

U64 minus(U64 a, U64 b) { return plus(a, U64(b.lo, b.hi ^ SIGN_WORD)); }

U64 times(U64 a, U64 b) {
    U64 x = significand_of(a), y = significand_of(b), low = word_product(x.lo, y.lo);
    U64 middle = long_add(long_add(word_product(x.hi, y.lo), word_product(x.lo, y.hi)), extended(low.hi));
    U64 high = long_add(word_product(x.hi, y.hi), extended(middle.hi));
    high.lo |= U(ne(middle.lo | low.lo, U(0)));
    return rounded_bits(a.hi ^ b.hi, exponent_of(a) + exponent_of(b) - 1021, high);
}

I truncated(U64 x) {
    I size = I(significand_of(x).hi >> U(clamp(1053 - exponent_of(x), 0, 31)));
    I limit = select(is_nan(x), I(0), select(sign_bit(x), I(SIGN_BIT), I(~SIGN_BIT)));
    return select(gt(exponent_of(x), I(1053)), limit, select(sign_bit(x), -size, size));
}

U64 fraction_of(U64 x, out I whole) {
    whole = truncated(x);
    B is_whole = is_equal(size_of(x), size_of(exact(whole)));
    whole -= I(both(both(sign_bit(x), invert(is_whole)), gt(whole, I(SIGN_BIT))));
    return minus(x, exact(whole));
}

#if LANES == 4
U64 spread(U64 four, int lane) { return U64(shuffle(four.lo, ivec4(lane)), shuffle(four.hi, ivec4(lane))); }
#endif
