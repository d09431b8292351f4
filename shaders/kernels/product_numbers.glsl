// The arithmetic of a product's sums, whose type is V. 64-bit integers have no operators.

#if LONG
#define ZERO V(U(0), U(0))
#define as_sum(x) (x)

V plus(V a, V b) { U64 y = long_add(as_unsigned(a), as_unsigned(b)); return V(y.lo, y.hi); }
V times(V a, V b) { U64 y = long_multiply(as_unsigned(a), as_unsigned(b)); return V(y.lo, y.hi); }
#else
#define ZERO V(0)
#define as_sum(x) V(x)
#define plus(a, b) ((a) + (b))
#define times(a, b) ((a) * (b))
#endif
