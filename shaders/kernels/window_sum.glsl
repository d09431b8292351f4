// A window's float sum. `lost` gathers what each addition loses, so that it is rounded once.

struct State { V sum; V lost; };

V outside() { return V(0.0); }
State start() { return State(V(0.0), V(0.0)); }

State with_tap(State s, V x, V weight) {
    V sum = opaque(s.sum + x);
    V from_x = opaque(sum - s.sum);
    return State(sum, s.lost + opaque(s.sum - opaque(sum - from_x)) + opaque(x - from_x));
}

// Beside an infinity the correction is NaN, and means nothing.
V total(State s) { return s.sum + select(is_finite(opaque(s.lost)), s.lost, V(0.0)); }
