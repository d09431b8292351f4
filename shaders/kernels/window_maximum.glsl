// A window's maximum, which is NaN if it holds one.

struct State { V greatest; };

V outside() { return LOWEST; }
State start() { return State(LOWEST); }
State with_tap(State s, V x, V weight) { return State(GREATER(s.greatest, x)); }
V total(State s) { return s.greatest; }
