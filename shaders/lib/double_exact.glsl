// Sums and products of doubles with their rounding errors. A driver's fma() need not be fused.

#include "lib/double_bits.glsl"

// The top 26 bits of x's significand. Its product with either half of another is exact.
D high_half(D x) { return double_from_words(words_of(x).lo & 0xf8000000u, words_of(x).hi); }

// The top 17 bits, whose cube is exact.
D high_third(D x) { return double_from_words(U(0), words_of(x).hi & 0xfffffff0u); }

// a + b, rounded, and what the rounding lost. Needs |a| >= |b|.
D ordered_sum(D a, D b, out D error) {
    D total = opaque(a + b);
    error = opaque(b - opaque(total - a));
    return total;
}

// a * b - near, where `near` is within a few steps of the product. If a has at most 52 bits or
// `a_high` is rounded to nearest, this is exact. Otherwise it is off by 2^-103 of the product.
D product_excess(D a, D a_high, D b, D near) {
    D a_low = opaque(a - a_high), b_high = high_half(b), b_low = opaque(b - b_high);
    D rest = opaque(opaque(a_high * b_high - near) + a_high * b_low);
    return opaque(opaque(rest + a_low * b_high) + a_low * b_low);
}

// a * b, rounded, and what the rounding lost, while neither overflows nor is subnormal.
D exact_product(D a, D b, out D error) {
    D product = opaque(a * b);
    error = product_excess(a, high_half(a), b, product);
    return product;
}
