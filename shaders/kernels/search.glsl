// Counts the elements of `table` that sort before `sought`, settling one bit of the count a step.

uniform int u_length;
uniform int u_first_step;  // the greatest power of two that is at most u_length
uniform int u_counts_equal;

// An integer that sorts as x does: the zeros are equal, and every NaN is last.
I sort_key(T x) {
    I size = magnitude_bits(x);
    return select(is_nan(x), I(INF_BITS + 1), select(sign_bit(x), -size, size));
}
I sort_key(I x) { return x; }
I sort_key(U x) { return I(x) ^ SIGN_BIT; }
I sort_key(B x) { return I(x); }

B is_less(I a, I b) { return lt(a, b); }

void kernel(ivec2 position) {
    KEY key = sort_key(sought(texel_at(position)));
    I count = I(0);
    for (int stride = u_first_step; stride > 0; stride >>= 1) {
        I longer = count + min(I(stride), u_length - count);
        KEY last = sort_key(table(longer - 1));
        B before = u_counts_equal != 0 ? invert(is_less(key, last)) : is_less(last, key);
        count = select(before, longer, count);
    }
    store0(position, count);
}
