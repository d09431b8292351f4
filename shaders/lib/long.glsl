// 64-bit integers, as pairs of 32-bit words. The two types hold the same bits.

#include "lib/order.glsl"

struct I64 { U lo; U hi; };
struct U64 { U lo; U hi; };

U64 as_unsigned(I64 x) { return U64(x.lo, x.hi); }
U64 as_unsigned(U64 x) { return x; }
I64 as_signed(U64 x) { return I64(x.lo, x.hi); }

I64 select(B c, I64 a, I64 b) { return I64(select(c, a.lo, b.lo), select(c, a.hi, b.hi)); }
U64 select(B c, U64 a, U64 b) { return U64(select(c, a.lo, b.lo), select(c, a.hi, b.hi)); }

U64 extended(I x) { return U64(U(x), U(x >> 31)); }
U64 extended(U x) { return U64(x, U(0)); }
U64 extended(B x) { return U64(U(x), U(0)); }

B is_negative(I64 x) { return lt(I(x.hi), I(0)); }
B is_negative(U64 x) { return B(false); }
B is_truthy(I64 x) { return ne(x.lo | x.hi, U(0)); }
B is_truthy(U64 x) { return ne(x.lo | x.hi, U(0)); }

B is_equal(I64 a, I64 b) { return eq((a.lo ^ b.lo) | (a.hi ^ b.hi), U(0)); }
B is_equal(U64 a, U64 b) { return eq((a.lo ^ b.lo) | (a.hi ^ b.hi), U(0)); }
B is_less(I64 a, I64 b) { return select(eq(a.hi, b.hi), lt(a.lo, b.lo), lt(I(a.hi), I(b.hi))); }
B is_less(U64 a, U64 b) { return select(eq(a.hi, b.hi), lt(a.lo, b.lo), lt(a.hi, b.hi)); }

// A signed integer that sorts as x does.
I64 sort_key(I64 x) { return x; }
I64 sort_key(U64 x) { return I64(x.lo, x.hi ^ 0x80000000u); }

U64 long_add(U64 a, U64 b) {
    U lo = a.lo + b.lo;
    return U64(lo, a.hi + b.hi + U(lt(lo, a.lo)));
}

U64 long_subtract(U64 a, U64 b) { return U64(a.lo - b.lo, a.hi - b.hi - U(lt(a.lo, b.lo))); }
U64 long_negate(U64 x) { return long_subtract(U64(U(0), U(0)), x); }
U64 long_negate_where(B negative, U64 x) { return select(negative, long_negate(x), x); }
U64 long_magnitude(I64 x) { return long_negate_where(is_negative(x), as_unsigned(x)); }
U64 long_magnitude(U64 x) { return x; }

// The whole product of two words.
U64 word_product(U a, U b) {
#if WIDE_MULTIPLY
    U hi, lo;
    umulExtended(a, b, hi, lo);
    return U64(lo, hi);
#else
    U a_low = a & 0xffffu, a_high = a >> 16, b_low = b & 0xffffu, b_high = b >> 16;
    U middle = a_high * b_low + ((a_low * b_low) >> 16);
    return U64(a * b, a_high * b_high + (middle >> 16) + (((middle & 0xffffu) + a_low * b_high) >> 16));
#endif
}

U64 long_multiply(U64 a, U64 b) {
    U64 product = word_product(a.lo, b.lo);
    return U64(product.lo, product.hi + a.lo * b.hi + a.hi * b.lo);
}

// Shifts by 0 to 63. A word's shift by 32 is undefined, so the bits that cross move in two steps.
U64 long_shift_left(U64 x, U count) {
    U within = count & 31u;
    U lo = x.lo << within, hi = (x.hi << within) | ((x.lo >> 1) >> (31u - within));
    return select(lt(count, U(32)), U64(lo, hi), U64(U(0), lo));
}

U64 long_shift_right(U64 x, U count) {
    U within = count & 31u;
    U hi = x.hi >> within, lo = (x.lo >> within) | ((x.hi << 1) << (31u - within));
    return select(lt(count, U(32)), U64(lo, hi), U64(hi, U(0)));
}

I bit_length(U64 x) {
    B is_wide = ne(x.hi, U(0));
    return bit_length(select(is_wide, x.hi, x.lo)) + select(is_wide, I(32), I(0));
}

// The whole part of |x|, which must be below 2^64.
U64 long_from_magnitude(T x) {
    I bits = magnitude_bits(x), shift = (bits >> 23) - 150;
    U significand = U((bits & 0x7fffff) | 0x800000);
    U64 small = extended(significand >> clamp(-shift, 0, 31));
    return long_shift_left(small, U(clamp(shift, 0, 63)));
}
