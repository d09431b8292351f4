// Square and cube roots.

T op_sqrt(T x) { return accurate_sqrt(x); }
