// Comparisons, and the ops that pick one of their inputs by comparing them.

#include "lib/order.glsl"

B op_equal(V a, V b) { return eq(a, b); }
B op_equal_float(T a, T b) { return is_equal(a, b); }

B op_not_equal(V a, V b) { return ne(a, b); }
B op_not_equal_float(T a, T b) { return invert(is_equal(a, b)); }

B op_less(V a, V b) { return lt(a, b); }
B op_less_float(T a, T b) { return is_less(a, b); }
B op_less_bool(B a, B b) { return both(invert(a), b); }

B op_less_equal(V a, V b) { return le(a, b); }
B op_less_equal_float(T a, T b) { return is_at_most(a, b); }
B op_less_equal_bool(B a, B b) { return either(invert(a), b); }

B op_greater(V a, V b) { return gt(a, b); }
B op_greater_float(T a, T b) { return invert(is_at_most(a, b)); }
B op_greater_bool(B a, B b) { return both(a, invert(b)); }

B op_greater_equal(V a, V b) { return ge(a, b); }
B op_greater_equal_float(T a, T b) { return invert(is_less(a, b)); }
B op_greater_equal_bool(B a, B b) { return either(a, invert(b)); }

V op_minimum(V a, V b) { return lesser_of(a, b); }
V op_maximum(V a, V b) { return greater_of(a, b); }

V op_fmin(V a, V b) { return lesser_of(a, b); }
T op_fmin_float(T a, T b) { return skipping_nan(a, b, lesser_of(a, b)); }

V op_fmax(V a, V b) { return greater_of(a, b); }
T op_fmax_float(T a, T b) { return skipping_nan(a, b, greater_of(a, b)); }

V op_clip(V x, V low, V high) { return lesser_of(greater_of(x, low), high); }
