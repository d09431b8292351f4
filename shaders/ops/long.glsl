// int64 and uint64. V is I64 or U64.

#include "lib/long.glsl"
#include "lib/rough.glsl"
#include "ops/bitwise.glsl"

V op_add_long(V a, V b) { U64 y = long_add(as_unsigned(a), as_unsigned(b)); return V(y.lo, y.hi); }
V op_subtract_long(V a, V b) { U64 y = long_subtract(as_unsigned(a), as_unsigned(b)); return V(y.lo, y.hi); }
V op_multiply_long(V a, V b) { U64 y = long_multiply(as_unsigned(a), as_unsigned(b)); return V(y.lo, y.hi); }
V op_square_long(V x) { U64 y = long_multiply(as_unsigned(x), as_unsigned(x)); return V(y.lo, y.hi); }
V op_negative_long(V x) { U64 y = long_negate(as_unsigned(x)); return V(y.lo, y.hi); }
V op_abs_long(V x) { U64 y = long_magnitude(x); return V(y.lo, y.hi); }
V op_relu_long(V x) { return select(is_negative(x), V(U(0), U(0)), x); }

V op_sign_long(V x) {
    U fill = U(-I(is_negative(x)));
    return V(fill | U(is_truthy(x)), fill);
}

B op_equal_long(V a, V b) { return is_equal(a, b); }
B op_not_equal_long(V a, V b) { return invert(is_equal(a, b)); }
B op_less_long(V a, V b) { return is_less(a, b); }
B op_less_equal_long(V a, V b) { return invert(is_less(b, a)); }
B op_greater_long(V a, V b) { return is_less(b, a); }
B op_greater_equal_long(V a, V b) { return invert(is_less(a, b)); }

V op_minimum_long(V a, V b) { return select(is_less(b, a), b, a); }
V op_maximum_long(V a, V b) { return select(is_less(a, b), b, a); }
V op_fmin_long(V a, V b) { return select(is_less(b, a), b, a); }
V op_fmax_long(V a, V b) { return select(is_less(a, b), b, a); }

V op_clip_long(V x, V low, V high) {
    V raised = select(is_less(x, low), low, x);
    return select(is_less(high, raised), high, raised);
}

V op_bitwise_and_long(V a, V b) { return V(a.lo & b.lo, a.hi & b.hi); }
V op_bitwise_or_long(V a, V b) { return V(a.lo | b.lo, a.hi | b.hi); }
V op_bitwise_xor_long(V a, V b) { return V(a.lo ^ b.lo, a.hi ^ b.hi); }
V op_bitwise_invert_long(V x) { return V(~x.lo, ~x.hi); }

// Read as unsigned, a negative count is past the width too, as in NumPy.
B is_within_width(U64 count) { return eq(count.hi | (count.lo >> 6), U(0)); }

V op_bitwise_left_shift_long(V x, V count) {
    U64 y = long_shift_left(as_unsigned(x), count.lo & 63u);
    return select(is_within_width(as_unsigned(count)), V(y.lo, y.hi), V(U(0), U(0)));
}

// A negative number is inverted before and after, which brings in ones from the left.
V op_bitwise_right_shift_long(V x, V count) {
    U fill = U(-I(is_negative(x)));
    U64 y = long_shift_right(U64(x.lo ^ fill, x.hi ^ fill), count.lo & 63u);
    return select(is_within_width(as_unsigned(count)), V(y.lo ^ fill, y.hi ^ fill), V(fill, fill));
}

V op_count_leading_zeros_long(V x) { return V(U(64 - bit_length(as_unsigned(x))), U(0)); }
V op_popcount_long(V x) { return V(set_bits(x.lo) + set_bits(x.hi), U(0)); }

B op_logical_and_long(V a, V b) { return both(is_truthy(a), is_truthy(b)); }
B op_logical_or_long(V a, V b) { return either(is_truthy(a), is_truthy(b)); }
B op_logical_xor_long(V a, V b) { return ne(is_truthy(a), is_truthy(b)); }
B op_logical_not_long(V x) { return invert(is_truthy(x)); }

B op_signbit_long(V x) { return is_negative(x); }
B op_isnan_long(V x) { return B(false); }
B op_isinf_long(V x) { return B(false); }
B op_isfinite_long(V x) { return B(true); }

V op_real_long(V x) { return x; }
V op_imag_long(V x) { return V(U(0), U(0)); }
V op_conj_long(V x) { return x; }
V op_floor_long(V x) { return x; }
V op_ceil_long(V x) { return x; }
V op_trunc_long(V x) { return x; }
V op_round_long(V x) { return x; }
V op_round_half_away_long(V x) { return x; }

T roughly(U64 x) { return T(x.hi) * 4294967296.0 + T(x.lo); }

// a / b and a % b, both 0 where b is 0. Each float estimate is low by less than a part in 2^18, so
// four of them leave at most one more b.
U64 long_divide(U64 a, U64 b, out U64 rest) {
    B nonzero = is_truthy(b);
    T inverse = select(nonzero, rough_divide(T(0.999998), roughly(b)), T(0.0));
    U64 zero = U64(U(0), U(0)), quotient = zero;
    rest = a;
    for (int turn = 0; turn < 4; turn++) {
        U64 digits = long_from_magnitude(roughly(rest) * inverse);
        quotient = long_add(quotient, digits);
        rest = long_subtract(rest, long_multiply(digits, b));
    }
    B one_more = both(nonzero, invert(is_less(rest, b)));
    rest = select(nonzero, select(one_more, long_subtract(rest, b), rest), zero);
    return long_add(quotient, extended(one_more));
}

// a // b and a % b as Python has them.
U64 long_floored_divide(I64 a, I64 b, out U64 rest) {
    U64 divisor = long_magnitude(b), quotient = long_divide(long_magnitude(a), divisor, rest);
    B opposed = ne(is_negative(a), is_negative(b)), steps_down = both(opposed, is_truthy(rest));
    rest = long_negate_where(is_negative(b), select(steps_down, long_subtract(divisor, rest), rest));
    return long_negate_where(opposed, long_add(quotient, extended(steps_down)));
}

U64 long_floored_divide(U64 a, U64 b, out U64 rest) { return long_divide(a, b, rest); }

V op_floor_divide_long(V a, V b) {
    U64 rest, y = long_floored_divide(a, b, rest);
    return V(y.lo, y.hi);
}

V op_remainder_long(V a, V b) {
    U64 rest;
    long_floored_divide(a, b, rest);
    return V(rest.lo, rest.hi);
}

V op_fmod_long(V a, V b) {
    U64 rest;
    long_divide(long_magnitude(a), long_magnitude(b), rest);
    rest = long_negate_where(is_negative(a), rest);
    return V(rest.lo, rest.hi);
}

U64 long_power(U64 x, U64 n) {
    U64 power = U64(U(1), U(0));
    do {
        power = select(ne(n.lo & 1u, U(0)), long_multiply(power, x), power);
        x = long_multiply(x, x);
        n = U64((n.lo >> 1) | (n.hi << 31), n.hi >> 1);
    } while (any_lane(is_truthy(n)));
    return power;
}

// A negative power is a fraction, which truncates to zero unless x is 1 or -1.
V op_pow_long(V x, V n) {
    B negative = is_negative(n);
    U64 y = long_power(as_unsigned(x), select(negative, extended(n.lo & 1u), as_unsigned(n)));
    B is_unit = is_equal(long_magnitude(x), U64(U(1), U(0)));
    return select(both(negative, invert(is_unit)), V(U(0), U(0)), V(y.lo, y.hi));
}
