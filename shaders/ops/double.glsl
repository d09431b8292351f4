// float64 arithmetic.

#include "lib/double.glsl"

D op_add_float64(D a, D b) { return a + b; }
D op_subtract_float64(D a, D b) { return a - distinct(b); }
D op_multiply_float64(D a, D b) { return a * b; }
D op_square_float64(D x) { return x * x; }
D op_minimum_float64(D a, D b) { return lesser_of(a, b); }
D op_maximum_float64(D a, D b) { return greater_of(a, b); }
D op_real_float64(D x) { return x; }
D op_imag_float64(D x) { return D(0); }
D op_conj_float64(D x) { return x; }
