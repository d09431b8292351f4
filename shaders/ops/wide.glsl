// The ops that are the same for every wide dtype.

V op_where_wide(B condition, V a, V b) { return select(condition, a, b); }
V op_positive_wide(V x) { return x; }
