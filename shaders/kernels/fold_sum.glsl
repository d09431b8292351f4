// A float or complex sum. `extra` gathers what each addition loses, so that a pass rounds once.
// P is the type of a real number, and of a complex one's parts.

P sum_of(P a, P b, inout P lost) {
    P total = opaque(a + b);
    P from_b = opaque(total - a);
    lost += opaque(a - opaque(total - from_b)) + opaque(b - from_b);
    return total;
}

// Beside an infinity the correction is NaN, and means nothing. Fast math assumes that a sum is
// finite, and would drop the test if it could see where the correction came from.
P corrected(P total, P lost) { return total + select(is_finite(opaque(lost)), lost, P(0.0)); }

#if COMPLEX
State element(V value, I extra) { return State(value, V(P(0.0), P(0.0))); }
State neutral() { return element(V(P(0.0), P(0.0)), I(0)); }

State merge(State a, State b) {
    P lost_re = a.extra.re + b.extra.re, lost_im = a.extra.im + b.extra.im;
    V total = V(sum_of(a.value.re, b.value.re, lost_re), sum_of(a.value.im, b.value.im, lost_im));
    return State(total, V(lost_re, lost_im));
}

V finished(State total) {
    return V(corrected(total.value.re, total.extra.re), corrected(total.value.im, total.extra.im));
}
#else
State neutral() { return State(P(0.0), P(0.0)); }
State element(P value, I extra) { return State(value, P(0.0)); }

State merge(State a, State b) {
    P lost = a.extra + b.extra;
    P total = sum_of(a.value, b.value, lost);
    return State(total, lost);
}

P finished(State total) { return corrected(total.value, total.extra); }
#endif
