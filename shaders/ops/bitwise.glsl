// Ops on the bits of integers, and on truth values.

#include "lib/order.glsl"

V op_bitwise_and(V a, V b) { return a & b; }
B op_bitwise_and_bool(B a, B b) { return both(a, b); }

V op_bitwise_or(V a, V b) { return a | b; }
B op_bitwise_or_bool(B a, B b) { return either(a, b); }

V op_bitwise_xor(V a, V b) { return a ^ b; }
B op_bitwise_xor_bool(B a, B b) { return ne(a, b); }

V op_bitwise_invert(V x) { return ~x; }
B op_bitwise_invert_bool(B x) { return invert(x); }

// Read as unsigned, a negative count is past the width too, as in NumPy.
V op_bitwise_left_shift(V x, V count) {
    return select(lt(U(count), U(32)), x << (U(count) & 31u), V(0));
}

I op_bitwise_right_shift_int(I x, I count) { return x >> min(U(count), U(31)); }
U op_bitwise_right_shift_uint(U x, U count) { return select(lt(count, U(32)), x >> (count & 31u), U(0)); }

V op_count_leading_zeros(V x) { return V(BITS - bit_length(wrap(U(x), BITS))); }

U set_bits(U pattern) {
    U by_two = pattern - ((pattern >> 1) & 0x55555555u);
    U by_four = (by_two & 0x33333333u) + ((by_two >> 2) & 0x33333333u);
    U by_byte = (by_four + (by_four >> 4)) & 0x0f0f0f0fu;
    return (by_byte * 0x01010101u) >> 24;
}

V op_popcount(V x) { return V(set_bits(wrap(U(x), BITS))); }

B op_logical_and(V a, V b) { return both(is_truthy(a), is_truthy(b)); }
B op_logical_or(V a, V b) { return either(is_truthy(a), is_truthy(b)); }
B op_logical_xor(V a, V b) { return ne(is_truthy(a), is_truthy(b)); }
B op_logical_not(V x) { return invert(is_truthy(x)); }
