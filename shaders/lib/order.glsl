// Comparing, and picking the lesser or greater value. The driver's comparisons, min() and max() may
// flush a subnormal, so floats are ranked by their bits, with -0 below +0. The caller handles NaN.

// An integer that sorts as x does.
I float_rank(T x) { return magnitude_bits(x) ^ (floatBitsToInt(x) >> 31); }

T lesser_of(T a, T b) { return select(lt(float_rank(b), float_rank(a)), b, a); }
I lesser_of(I a, I b) { return min(a, b); }
U lesser_of(U a, U b) { return min(a, b); }
B lesser_of(B a, B b) { return both(a, b); }

T greater_of(T a, T b) { return select(gt(float_rank(b), float_rank(a)), b, a); }
I greater_of(I a, I b) { return max(a, b); }
U greater_of(U a, U b) { return max(a, b); }
B greater_of(B a, B b) { return either(a, b); }

// Returns `chosen`, or if one of a and b is NaN, the other.
T skipping_nan(T a, T b, T chosen) { return select(is_nan(a), b, select(is_nan(b), a, chosen)); }

// NumPy's truth value, which holds for NaN and for subnormals.
// LLVM 23 turns a test against a literal 0 into a float comparison, which flushes them.
B is_truthy(T x) { return ne(magnitude_bits(x), I(u_zero)); }
B is_truthy(I x) { return B(x); }
B is_truthy(U x) { return B(x); }
B is_truthy(B x) { return x; }

// Comparisons, in which the zeros are equal. Most of the work is on b, which is often a scalar.
B is_equal(T a, T b) {
    I compared = select(is_truthy(b), I(-1), I(~SIGN_BIT));
    return eq((floatBitsToInt(a) ^ floatBitsToInt(b)) & compared, I(u_zero));
}

// Negative floats' bits sort backwards, so they are flipped if the limit is among them.
B is_ranked_below(T x, I limit) { return lt(floatBitsToInt(x) ^ I(U(limit >> 31) >> 1), limit); }

B is_less(T a, T b) { return is_ranked_below(a, select(is_truthy(b), float_rank(b), I(-1))); }
B is_at_most(T a, T b) { return is_ranked_below(a, select(is_truthy(b), float_rank(b), I(0)) + 1); }

// How many bits x needs. Either half converts to float exactly, and the exponent tells its length.
I bit_length(U x) {
    B is_wide = gt(x, U(0xffff));
    I bits = max((floatBitsToInt(T(I(select(is_wide, x >> 16, x)))) >> 23) - 126, I(0));
    return bits + select(is_wide, I(16), I(0));
}
