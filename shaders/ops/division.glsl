// Quotients and remainders.

T op_divide(T a, T b) { return accurate_divide(a, b); }
T op_reciprocal(T x) { return accurate_divide(T(1.0), x); }
