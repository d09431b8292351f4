// Single numbers, `Real`, for the kernels that factorize. V holds a texel of them.

#if DOUBLE
#include "lib/double_quotient.glsl"
#define Real double
const int BIAS = 1023;
const double EPSILON = 2.220446049250313e-16lf;

Real first_of(V x) { return first_double(x); }
I exponents_of(V x) { return exponent_field(x) - BIAS; }
Real two_to(int n) { return packDouble2x32(uvec2(0u, uint(n + BIAS) << 20)); }
Real not_a_number() { return first_of(D_NAN); }
// For divisors and radicands within 2^-120 to 2^120, to a few ULP.
Real rough_ratio(Real a, Real b) { return first_of(quick_divide(V(a), V(b))); }
Real rough_root(Real x) { return first_of(quick_sqrt(V(x))); }
#else
#include "lib/quotient.glsl"
#define Real float
const int BIAS = 127;
const float EPSILON = 1.1920929e-7;

Real first_of(V x) { return first_lane(x); }
I exponents_of(V x) { return (magnitude_bits(x) >> 23) - BIAS; }
Real two_to(int n) { return intBitsToFloat((n + BIAS) << 23); }
Real not_a_number() { return first_of(NAN); }
Real rough_ratio(Real a, Real b) { return first_of(rough_divide(V(a), V(b))); }
Real rough_root(Real x) { return first_of(rough_sqrt(V(x))); }
#endif

#if LANES == 4
Real lane_of(V x, int lane) { return first_of(shuffle(x, ivec4(lane))); }
#define TEXEL_OF(array, at) V(array[at], array[(at) + 1], array[(at) + 2], array[(at) + 3])
#else
Real lane_of(V x, int lane) { return x; }
#define TEXEL_OF(array, at) array[at]
#endif

// It is -BIAS for zero, and above BIAS for NaN and the infinities.
int exponent_of(Real x) { return first_lane(exponents_of(V(x))); }
bool is_null(Real x) { return exponent_of(x) == -BIAS; }

Real choose(bool c, Real a, Real b) { return first_of(select(B(c), V(a), V(b))); }
Real size_of(Real x) { return first_of(magnitude(V(x))); }
Real signed_by(Real x, Real y) { return first_of(times_sign_of(V(x), V(y))); }
Real opposite(Real x) { return first_of(negated(V(x))); }

V quotients(V a, V b) { return select(either(is_nan(a), is_nan(b)), a + b, accurate_divide(a, b)); }
Real ratio(Real a, Real b) { return first_of(quotients(V(a), V(b))); }
Real root(Real x) { return first_of(select(is_nan(V(x)), V(x), accurate_sqrt(V(x)))); }

// x * 2^n, for any n.
Real shifted(Real x, int n) {
    int first = clamp(n, 1 - BIAS, BIAS), second = clamp(n - first, 1 - BIAS, BIAS);
    return first_of(opaque(V(x * two_to(first)))) * two_to(second);
}

void swap_if(bool c, inout Real a, inout Real b) {
    Real first = choose(c, b, a);
    b = choose(c, a, b);
    a = first;
}

// What a Householder reflection leaves of a column, from its `head` and the sum of the squares
// below that. A tail that is nothing beside a column of about 1 is not reflected, as in LAPACK.
bool reflects(Real tail) { return exponent_of(tail) > 26 - BIAS; }
Real reflected(Real head, Real tail) { return opposite(signed_by(root(head * head + tail), head)); }
