// A window's sum of products. The padding is real zeros, so an infinite weight over it gives NaN.

struct State { V sum; };

V outside() { return V(0); }
State start() { return State(V(0)); }
State with_tap(State s, V x, V weight) { return State(s.sum + x * weight); }
V total(State s) { return s.sum; }
