// Finds the minimum's or maximum's position. `value` is an integer that ranks the element, and `extra` its position.

uniform int u_flip;  // all ones turns the order round, for the minimum

const int HIGHEST = 0x7fffffff;

// The two zeros tie, and NaN wins either way.
I ranked(T x) {
    I rank = select(sign_bit(x), -magnitude_bits(x), magnitude_bits(x));
    return select(is_nan(x), I(HIGHEST), rank ^ u_flip);
}
I ranked(I x) { return x ^ u_flip; }
I ranked(U x) { return I(x) ^ SIGN_BIT ^ u_flip; }
I ranked(B x) { return I(x) ^ u_flip; }

State neutral() { return State(I(SIGN_BIT), I(HIGHEST)); }
State element(I rank, I extra) { return State(rank, extra); }

State merge(State a, State b) {
    B earlier_tie = both(eq(b.value, a.value), lt(b.extra, a.extra));
    return pick(either(gt(b.value, a.value), earlier_tie), b, a);
}

I finished(State total) { return total.value ^ u_flip; }
