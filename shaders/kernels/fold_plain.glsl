// A fold by an elementwise op, for minima, maxima and integer arithmetic.

uniform int u_identity;

State neutral() { return State(IDENTITY, I(0)); }
State element(V value, I extra) { return State(value, I(0)); }
State merge(State a, State b) { return State(COMBINE(a.value, b.value), I(0)); }
void write(ivec2 position, State total) { store0(position, total.value); }
