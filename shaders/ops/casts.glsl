// Changes of dtype. Out of range, float to integer gives what x86-64 gives.

#include "lib/order.glsl"

const int TWO_TO_31_BITS = 0x4f000000;

R op_astype(V x) { return R(x); }

B op_astype_float_to_bool(T x) { return is_truthy(x); }

R op_astype_float_to_integer(T x) {
    return R(select(lt(magnitude_bits(x), I(TWO_TO_31_BITS)), I(x), I(SIGN_BIT)));
}

// The low 32 bits of the whole part. From 2^55 on they are all zero.
U op_astype_float_to_uint32(T x) {
    I bits = magnitude_bits(x);
    U significand = U((bits & 0x7fffff) | 0x800000);
    I shift = (bits >> 23) - 150;
    U large = select(lt(shift, I(32)), significand << (shift & 31), U(0));
    large = select(sign_bit(x), U(0) - large, large);
    return select(lt(bits, I(TWO_TO_31_BITS)), U(I(x)), large);
}

// GLSL leaves the rounding of a conversion open. Both parts convert exactly, and the sum rounds.
T op_astype_int32_to_float(I x) { return opaque(T(x & ~0xffff)) + T(x & 0xffff); }
T op_astype_uint32_to_float(U x) { return opaque(T(I(x >> 16)) * 65536.0) + T(I(x & 0xffffu)); }

I op_whole_texels_int32(I x) { return x; }
