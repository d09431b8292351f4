// The ops that the driver's own arithmetic gets right.

V op_add(V a, V b) { return a + b; }
B op_add_bool(B a, B b) { return either(a, b); }

V op_subtract(V a, V b) { return a - b; }
T op_subtract_float(T a, T b) { return a - distinct(b); }

V op_multiply(V a, V b) { return a * b; }
B op_multiply_bool(B a, B b) { return both(a, b); }

V op_square(V x) { return x * x; }

V op_positive(V x) { return x; }

V op_negative(V x) { return V(0) - x; }
T op_negative_float(T x) { return negated(x); }

V op_abs(V x) { return x; }
I op_abs_int(I x) { return (x ^ (x >> 31)) - (x >> 31); }
T op_abs_float(T x) { return magnitude(x); }

V op_where(B condition, V a, V b) { return select(condition, a, b); }
