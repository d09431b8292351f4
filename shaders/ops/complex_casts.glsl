// Complex numbers from real ones, and their changes of dtype that need no doubles.

#include "ops/long_casts.glsl"

R op_from_parts_float32(V re, V im) { return R(re, im); }
R op_from_parts_float64(V re, V im) { return R(re, im); }

R op_astype_float_to_complex64(T x) { return R(x, T(0.0)); }
R op_astype_bool_to_complex64(B x) { return R(T(x), T(0.0)); }
R op_astype_int_to_complex64(I x) { return R(op_astype_int32_to_float(x), T(0.0)); }
R op_astype_uint_to_complex64(U x) { return R(op_astype_uint32_to_float(x), T(0.0)); }

R op_astype_long_to_complex64(V x) {
    T size = long_to_float(long_magnitude(x));
    return R(select(is_negative(x), negated(size), size), T(0.0));
}

R op_astype_complex64_to_complex64(V z) { return z; }
B op_astype_complex64_to_bool(V z) { return either(is_truthy(z.re), is_truthy(z.im)); }
