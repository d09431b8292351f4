// A window's float sum. `lost` gathers what each addition loses, so that it is rounded once.

struct State { T sum; T lost; };

T outside() { return T(0.0); }
State start() { return State(T(0.0), T(0.0)); }

State with_tap(State s, T x, T weight) {
    T sum = opaque(s.sum + x);
    T from_x = opaque(sum - s.sum);
    return State(sum, s.lost + opaque(s.sum - opaque(sum - from_x)) + opaque(x - from_x));
}

// Beside an infinity the correction is NaN, and means nothing.
T total(State s) { return s.sum + select(is_finite(opaque(s.lost)), s.lost, T(0.0)); }
