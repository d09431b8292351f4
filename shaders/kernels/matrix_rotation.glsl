// Jacobi's rotations. Those of a matrix are gathered in the N x N matrix `turned`.

const int MAX_SWEEPS = 20;  // at 16 x 16, this stays within the iterations that llvmpipe allows

Real turned[N * N + SPARE];

struct Rotation { Real tangent; Real sine; Real half_tangent; };

// The smaller rotation that clears `coupling`, between diagonal entries that differ by `gap`.
Rotation clearing(Real gap, Real coupling, bool is_needed) {
    int exponent = clamp(max(exponent_of(gap), exponent_of(coupling)), 1 - BIAS, BIAS - 1);
    Real unit = two_to(-exponent);
    Real d = choose(is_needed, gap * unit, Real(1)), h = choose(is_needed, (coupling + coupling) * unit, Real(0));
    Real tangent = rough_ratio(h, d + signed_by(rough_root(d * d + h * h), d));
    Real secant = rough_root(Real(1) + tangent * tangent);
    return Rotation(tangent, rough_ratio(tangent, secant), rough_ratio(tangent, Real(1) + secant));
}

// As a correction to each, so that a small angle adds little rounding error.
void rotate(Rotation by, inout Real first, inout Real second) {
    Real old = first;
    first -= by.sine * (second + by.half_tangent * first);
    second += by.sine * (old - by.half_tangent * second);
}

void start_turning() {
    for (int i = 0; i < N; i++) {
        for (int j = 0; j < N; j++) turned[i * N + j] = Real(int(i == j));
    }
}
