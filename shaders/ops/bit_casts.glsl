// A float's bits as the unsigned integer of its width, and back.

#include "lib/half.glsl"

U op_to_bits_float16(T x) { return to_half_bits(x); }
U op_to_bits_float32(T x) { return floatBitsToUint(x); }
U64 op_to_bits_float64(D x) { return words_of(x); }

T op_from_bits_uint16(U x) { return from_half_bits(x); }
T op_from_bits_uint32(U x) { return uintBitsToFloat(x); }
D op_from_bits_uint64(U64 x) { return double_from_words(x.lo, x.hi); }
