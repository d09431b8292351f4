// A number's sign, its class and its neighbours, all read from its bits, subnormals included.

#include "lib/half.glsl"
#include "lib/order.glsl"
#include "ops/division.glsl"

T op_sign_float(T x) { return select(is_truthy(x), with_sign_of(T(1.0), x), T(0.0)); }
I op_sign_int(I x) { return clamp(x, -1, 1); }
U op_sign_uint(U x) { return min(x, 1u); }

B op_signbit_float(T x) { return sign_bit(x); }
B op_signbit_int(I x) { return lt(x, I(0)); }
B op_signbit(V x) { return B(false); }

T op_copysign(T a, T b) { return with_sign_of(a, b); }

B op_isnan_float(T x) { return is_nan(x); }
B op_isnan(V x) { return B(false); }

B op_isinf_float(T x) { return is_inf(x); }
B op_isinf(V x) { return B(false); }

B op_isfinite_float(T x) { return is_finite(x); }
B op_isfinite(V x) { return B(true); }

// x, with the target's sign if it is zero, and the change to its bits that moves it to the target.
T departure(T x, T target, out I change) {
    T start = select(is_truthy(x), x, with_sign_of(x, target));
    I outwards = clamp(magnitude_bits(target) - magnitude_bits(x), -1, 1);
    change = select(signs_differ(start, target), I(-1), outwards);
    return start;
}

T op_nextafter(T x, T target) {
    I change;
    T start = departure(x, target, change);
    return intBitsToFloat(floatBitsToInt(start) + change);
}

T op_nextafter_float16(T x, T target) {
    I change;
    T start = departure(x, target, change);
    return from_half_bits(to_half_bits(start) + U(change));
}

B op_is_cut_loop_mark(T x) { return eq(floatBitsToInt(x), I(0x7fe9c3a5)); }
