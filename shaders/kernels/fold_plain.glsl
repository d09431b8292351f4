// A fold by an elementwise op, for minima, maxima and integer arithmetic.

State neutral() { return State(IDENTITY, I(0)); }
State element(V value, I extra) { return State(value, I(0)); }
State merge(State a, State b) { return State(COMBINE(a.value, b.value), I(0)); }
V finished(State total) { return total.value; }
