// Random words and what is made from them. A name that ends in `of_texel` is for lanes whose
// indices are those of one texel. docs/reference/random.md defines the stream.

#include "lib/logarithm.glsl"
#include "lib/philox.glsl"
#include "lib/turns.glsl"

U op_random_word(I index, U k0, U k1, U d0, U d1, U part) {
    return word_from(word_pairs(stream_of(k0, k1, d0, d1), index, first_lane(part)), index);
}

U op_random_word_of_texel(I index, U k0, U k1, U d0, U d1, U part) {
    return word_from(texel_word_pairs(stream_of(k0, k1, d0, d1), index, first_lane(part)), index);
}

// Box and Muller's method: the even word gives a radius and the odd one an angle.
T normal_from(WordPair words, I index) {
    T share = min((T(words.even) + 0.5) * (1.0 / 4294967296.0), 0.99999994);
    T radius = rough_sqrt(-2.0 * positive_log(share));
    T rest = T(I(words.odd << 2)) * (1.5707964 / 4294967296.0);
    T cosine, sine;
    cosine_and_sine(rest, I((words.odd + 0x20000000u) >> 30), cosine, sine);
    return radius * select(is_odd_element(index), sine, cosine);
}

T op_random_normal(I index, U k0, U k1, U d0, U d1, U part) {
    return normal_from(word_pairs(stream_of(k0, k1, d0, d1), index, first_lane(part)), index);
}

T op_random_normal_of_texel(I index, U k0, U k1, U d0, U d1, U part) {
    return normal_from(texel_word_pairs(stream_of(k0, k1, d0, d1), index, first_lane(part)), index);
}

// a * b + c + carry, which fits two words. The low one is returned, and the high one is the carry.
U multiply_with_carry(U a, U b, U c, inout U carry) {
    U64 total = long_add(long_add(word_product(a, b), extended(c)), extended(carry));
    carry = total.hi;
    return total.lo;
}

// The whole part of (most + 1) times the fraction whose digits in base 2^32 are w0, w1...
U op_random_up_to_uint32(U most, U w0, U w1) {
    U carry = U(0);
    multiply_with_carry(w1, most, w1, carry);
    multiply_with_carry(w0, most, w0, carry);
    return carry;
}

U64 op_random_up_to_uint64(U64 most, U w0, U w1, U w2) {
    w2 = select(eq(most.hi, U(0)), U(0), w2);
    U top = U(0), carry = U(0);
    multiply_with_carry(w2, most.lo, w2, top);
    U lower = multiply_with_carry(w1, most.lo, w1, top);
    U upper = multiply_with_carry(w0, most.lo, w0, top);
    multiply_with_carry(w2, most.hi, lower, carry);
    multiply_with_carry(w1, most.hi, upper, carry);
    U low = multiply_with_carry(w0, most.hi, top, carry);
    return U64(low, carry);
}
