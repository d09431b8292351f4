// A real number's parts.

V op_real(V x) { return x; }
V op_imag(V x) { return V(0); }
V op_conj(V x) { return x; }
