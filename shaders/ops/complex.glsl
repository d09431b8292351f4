// Complex arithmetic. V is C64 or C128, and P the type of its parts.

V op_add_complex(V a, V b) { return V(a.re + b.re, a.im + b.im); }
V op_subtract_complex(V a, V b) { return V(a.re - distinct(b.re), a.im - distinct(b.im)); }

V op_multiply_complex(V a, V b) {
    return V(opaque(a.re * b.re) - opaque(a.im * b.im), opaque(a.re * b.im) + opaque(a.im * b.re));
}

P op_real_complex(V z) { return z.re; }
P op_imag_complex(V z) { return z.im; }

R op_from_parts_float32(V re, V im) { return R(re, im); }
R op_from_parts_float64(V re, V im) { return R(re, im); }
