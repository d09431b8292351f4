// Sums and products with their rounding errors, without fma, which GLSL 3.30 lacks.

// The top 12 bits of x's significand: the product of two such halves is exact.
T high_half(T x) { return intBitsToFloat(floatBitsToInt(x) & ~0xfff); }

// a + b, rounded, and what the rounding lost. Needs |a| >= |b|.
T ordered_sum(T a, T b, out T error) {
    T total = opaque(a + b);
    error = opaque(b - opaque(total - a));
    return total;
}

// a * b, rounded, and what the rounding lost, while neither overflows nor is subnormal.
T exact_product(T a, T b, out T error) {
    T a_high = high_half(a), a_low = opaque(a - a_high);
    T b_high = high_half(b), b_low = opaque(b - b_high);
    T product = opaque(a * b);
    T rest = opaque(opaque(a_high * b_high - product) + a_high * b_low);
    error = opaque(opaque(rest + a_low * b_high) + a_low * b_low);
    return product;
}
