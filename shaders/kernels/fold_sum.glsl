// A float sum. `extra` gathers what each addition loses, so that a whole pass rounds once.

State neutral() { return State(T(0.0), T(0.0)); }
State element(T value, I extra) { return State(value, T(0.0)); }

State merge(State a, State b) {
    T total = opaque(a.value + b.value);
    T from_b = opaque(total - a.value);
    T lost = opaque(a.value - opaque(total - from_b)) + opaque(b.value - from_b);
    return State(total, a.extra + b.extra + lost);
}

// Beside an infinity the correction is NaN, and means nothing. Fast math assumes that a sum is
// finite, and would drop the test if it could see where the correction came from.
T finished(State total) {
    return total.value + select(is_finite(opaque(total.extra)), total.extra, T(0.0));
}
