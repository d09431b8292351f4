// Rounding to whole numbers. The sign is put back afterwards, since a driver may lose that of zero.

T op_floor_float(T x) { return with_sign_of(floor(x), x); }
T op_ceil_float(T x) { return with_sign_of(ceil(x), x); }
T op_trunc_float(T x) { return with_sign_of(floor(magnitude(x)), x); }

// From 2^23 up every float32 is whole, so the sum rounds. The driver's round() may tie either way.
T op_round_float(T x) {
    T a = magnitude(x);
    T rounded = opaque(opaque(a) + 8388608.0) - 8388608.0;
    return with_sign_of(select(lt(a, T(8388608.0)), rounded, a), x);
}

// Adding a full half would round the float below 1/2 up to 1.
T op_round_half_away_float(T x) { return with_sign_of(floor(magnitude(x) + 0.49999997), x); }

V op_floor(V x) { return x; }
V op_ceil(V x) { return x; }
V op_trunc(V x) { return x; }
V op_round(V x) { return x; }
V op_round_half_away(V x) { return x; }
