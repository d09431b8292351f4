// The error function and its relatives. tools/fit_gaussian.py prints the coefficients.

#include "lib/exact.glsl"
#include "lib/exponential.glsl"
#include "lib/logarithm.glsl"
#include "lib/quotient.glsl"
#include "lib/rough.glsl"

// erf(a) for a >= 0, as 1 - e^-g with a polynomial g. One formula serves small and large a.
T positive_erf(T unbounded) {
    T a = at_most(unbounded, 4.1);
    T p = 3.7946687e-05 * a - 0.00036145578;
    p = p * a + 0.0011992251;
    p = p * a + 0.00027313095;
    p = p * a - 0.0193643;
    p = p * a + 0.10282659;
    p = p * a + 0.6366153;
    p = p * a + 1.1283792;
    return rise_towards(1.0, a * p);
}

// e^-a^2 / erfc(a), for a from 0 to 9.4. It is nearly a line, and the quotient only its bend.
T erfc_divisor(T a) {
    T p = 0.008748271 * a + 0.029500091;
    p = p * a - 0.0005100366;
    p = p * a - 0.18467088;
    p = p * a - 0.37162048;
    T q = 0.032112096 * a + 0.22603114;
    q = q * a + 0.7249921;
    q = q * a + 1.2321801;
    q = q * a + 1.0;
    return 1.0 + a * (1.5 + rough_divide(p, q));
}

// a^2 as an exact product, which is returned, and a far smaller rest.
T split_square(T a, out T low) {
    T high = high_half(a);
    low = opaque(opaque(a - high) * (a + high));
    return opaque(high * high);
}

// e^(-rate * a^2) / 2^n, for a power of two `rate`. A rounded square would cost up to 64 ULP.
T bell_significand(T a, float rate, out I n) {
    T low;
    T high = split_square(a, low);
    return exp_significand(-rate * high, -rate * low, n);
}

// erfinv(x) / x, given w = -ln(1 - x^2).
T inverse_erf_centre(T w) {
    T p = -4.810535e-06 * w + 6.627116e-05;
    p = p * w - 0.00015790258;
    p = p * w - 0.0023109585;
    p = p * w + 0.011539883;
    p = p * w + 0.23201506;
    p = p * w + 0.8862269;
    return p;
}

// erfcinv(y), given s = sqrt(-ln y).
T inverse_erf_tail(T s) {
    T p = -0.0022981337 * s - 0.45294526;
    p = p * s - 1.9751774;
    p = p * s + 0.30851588;
    T q = 0.21486646 * s + 2.247149;
    q = q * s + 2.3918827;
    q = q * s + 1.0;
    return s + rough_divide(p, q);
}

// The number whose erf is x and whose erfc is y, for x >= 0. The caller has the smaller exactly.
T inverse_erf(T x, T y) {
    B central = gt(y, T(0.025));
    T w = -positive_log(select(central, y * (1.0 + x), y));
    T a = select(central, x * inverse_erf_centre(w), inverse_erf_tail(positive_sqrt(floatBitsToInt(w))));
    return select(is_positive_normal(y), a, select(eq(binade(y), T(0.0)), INF, NAN));
}
