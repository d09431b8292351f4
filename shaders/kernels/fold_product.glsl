// A float product, as value * 2^extra. Otherwise one branch of the tree could overflow while
// another holds a zero or underflows, and the two would meet as NaN.

uniform int u_final;  // not 0: apply the exponent

State neutral() { return State(T(1.0), I(0)); }

// A normal value is brought into [1, 2). Zero, infinity and NaN stay as they are.
State element(T value, I extra) {
    I biased = magnitude_bits(value) >> 23;
    I exponent = select(both(gt(biased, I(0)), lt(biased, I(255))), biased - 127, I(0));
    T scaled = intBitsToFloat(floatBitsToInt(value) - (exponent << 23));
    return State(scaled, clamp(extra + exponent, -0x30000000, 0x30000000));
}

State merge(State a, State b) { return element(opaque(a.value * b.value), a.extra + b.extra); }

T finished(State total) {
    I exponent = u_final != 0 ? clamp(total.extra, -252, 252) : I(0);
    I first_step = exponent >> 1;
    T halfway = opaque(total.value * power_of_two(first_step));
    return halfway * power_of_two(exponent - first_step);
}
