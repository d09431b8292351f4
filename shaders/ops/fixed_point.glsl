// Integer products and shifts that round to nearest, once, from the exact value.

// The high word of the 64-bit product; a * b is the low one.
U product_high_word(U a, U b) {
    U a_low = a & 0xffffu, a_high = a >> 16;
    U b_low = b & 0xffffu, b_high = b >> 16;
    U first_cross = a_high * b_low + ((a_low * b_low) >> 16);
    U second_cross = a_low * b_high + (first_cross & 0xffffu);
    return a_high * b_high + (first_cross >> 16) + (second_cross >> 16);
}

// The low 32 bits of floor(x / 2^n), for any n, negative too.
U shifted_word(U x, I n) {
    U moved = select(lt(n, I(0)), x << (-n & 31), x >> (n & 31));
    return select(lt(abs(n), I(32)), moved, U(0));
}

U shifted_pair(U high, U low, I n) { return shifted_word(high, n - 32) | shifted_word(low, n); }

U unsigned_magnitude(I x) { return U(x ^ (x >> 31)) - U(x >> 31); }

// A magnitude, rounded, with the sign of x. `fraction` is its first 32 bits after the point, and
// bit (2 * negative + odd) of `ties` says whether a tie goes up.
I round_fixed_point(I x, U whole, U fraction, I ties) {
    U tie_goes_up = (U(ties) >> (2u * (U(x) >> 31) + (whole & 1u))) & 1u;
    U rounded = whole + U(gt(fraction, 0x80000000u - tie_goes_up));
    return (I(rounded) ^ (x >> 31)) - (x >> 31);
}

I op_q_shr(I x, I shift, I ties) {
    U size = unsigned_magnitude(x);
    return round_fixed_point(x, shifted_word(size, shift), shifted_word(size, shift - 32), ties);
}

I op_q_scale(I x, T scale, I ties) {
    U multiplier = (floatBitsToUint(scale) & 0x7fffffu) | 0x800000u;
    I shift = 150 - (floatBitsToInt(scale) >> 23);
    U size = unsigned_magnitude(x);
    U high = product_high_word(size, multiplier), low = size * multiplier;
    // Bits past the fraction's 32 only matter in that they break a tie.
    U beyond = min(shifted_word(low, shift - 64), U(1));
    U fraction = shifted_pair(high, low, shift - 32) | beyond;
    return round_fixed_point(x, shifted_pair(high, low, shift), fraction, ties);
}

U op_rmulh_uint8(U a, U b) { return (a * b + 128u) >> 8; }

I op_rmulh_int(I a, I b) {
    return min((a * b + (1 << (BITS - 2))) >> (BITS - 1), I((1 << (BITS - 1)) - 1));
}

I op_rmulh_int32(I a, I b) {
    U high = product_high_word(U(a), U(b)) - U((a >> 31) & b) - U((b >> 31) & a);
    I rounded = I((high << 1) + ((((U(a) * U(b)) >> 30) + 1u) >> 1));
    // Only min * min comes to this value, by overflowing.
    return select(eq(rounded, I(SIGN_BIT)), I(0x7fffffff), rounded);
}
