// As fold_product.glsl, for float64.

uniform int u_final;

State neutral() { return State(D(1.0), I(0)); }

State element(D value, I extra) {
    U64 words = words_of(value);
    I biased = I(words.hi >> 20) & 0x7ff;
    I exponent = select(both(gt(biased, I(0)), lt(biased, I(0x7ff))), biased - 1023, I(0));
    D scaled = double_from_words(words.lo, words.hi - U(exponent << 20));
    return State(scaled, clamp(extra + exponent, -0x30000000, 0x30000000));
}

State merge(State a, State b) { return element(opaque(a.value * b.value), a.extra + b.extra); }

D finished(State total) {
    I exponent = u_final != 0 ? clamp(total.extra, -2044, 2044) : I(0);
    I first_step = exponent >> 1;
    D halfway = opaque(total.value * double_from_words(U(0), U(first_step + 1023) << 20));
    return halfway * double_from_words(U(0), U(exponent - first_step + 1023) << 20);
}
