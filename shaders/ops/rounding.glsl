// Rounding to whole numbers. The sign is put back afterwards, since a driver may lose that of zero.

// Whether x is a positive subnormal, which floor() and ceil() may take for zero.
B is_barely_positive(T x) { return lt(floatBitsToUint(x) - 1u, U(0x007fffff)); }

T op_floor_float(T x) { return with_sign_of(select(is_barely_positive(negated(x)), T(1.0), floor(x)), x); }
T op_ceil_float(T x) { return with_sign_of(select(is_barely_positive(x), T(1.0), ceil(x)), x); }
T op_trunc_float(T x) { return with_sign_of(floor(magnitude(x)), x); }

// x rounded, given the `whole` part of |x|. `tie_bias` is 1 where a tie goes away from zero.
// Every step is exact: the driver's round() may tie either way, and its rounding mode is open.
T nearest_whole(T x, T whole, I tie_bias) {
    B up = gt(floatBitsToInt(opaque(magnitude(x) - whole)) + tie_bias, floatBitsToInt(T(0.5)));
    return with_sign_of(whole + T(up), x);
}

T op_round_float(T x) {
    T whole = floor(magnitude(x));
    return nearest_whole(x, whole, I(whole) & 1);
}

T op_round_half_away_float(T x) { return nearest_whole(x, floor(magnitude(x)), I(1)); }

V op_floor(V x) { return x; }
V op_ceil(V x) { return x; }
V op_trunc(V x) { return x; }
V op_round(V x) { return x; }
V op_round_half_away(V x) { return x; }
