// The changes of dtype that have both a complex number and doubles.

#include "ops/double_casts.glsl"

R op_astype_bool_to_complex128(B x) { return R(op_astype_bool_to_float64(x), D(0.0)); }
R op_astype_integer_to_complex128(V x) { return R(D(x), D(0.0)); }
R op_astype_long_to_complex128(V x) { return R(long_to_double(x), D(0.0)); }
R op_astype_float_to_complex128(T x) { return R(op_astype_float_to_float64(x), D(0.0)); }
R op_astype_float64_to_complex128(D x) { return R(x, D(0.0)); }
R op_astype_float64_to_complex64(D x) { return R(op_astype_float64_to_float32(x), T(0.0)); }

R op_astype_complex64_to_complex128(V z) {
    return R(op_astype_float_to_float64(z.re), op_astype_float_to_float64(z.im));
}

R op_astype_complex128_to_complex64(V z) {
    return R(op_astype_float64_to_float32(z.re), op_astype_float64_to_float32(z.im));
}

R op_astype_complex128_to_complex128(V z) { return z; }
B op_astype_complex128_to_bool(V z) { return either(is_truthy(z.re), is_truthy(z.im)); }
