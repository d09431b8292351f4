// As fold_position.glsl, for elements of 64 bits.

uniform int u_flip;

const int HIGHEST = 0x7fffffff;

I64 flipped(I64 key) { return I64(key.lo ^ uint(u_flip), key.hi ^ uint(u_flip)); }

I64 ranked(I64 x) { return flipped(x); }
I64 ranked(U64 x) { return flipped(sort_key(x)); }
#if DOUBLES
I64 ranked(D x) { return select(is_nan(x), I64(U(0xffffffffu), U(HIGHEST)), flipped(sort_key(x))); }
#endif

State neutral() { return State(I64(U(0), U(0x80000000u)), I(HIGHEST)); }
State element(I64 rank, I extra) { return State(rank, extra); }

State merge(State a, State b) {
    B earlier_tie = both(is_equal(b.value, a.value), lt(b.extra, a.extra));
    return pick(either(is_less(a.value, b.value), earlier_tie), b, a);
}

I64 finished(State total) { return flipped(total.value); }
