// The arithmetic of a Fourier transform. Z is its complex type, and PART that of Z's parts.

#include "lib/index.glsl"
#if IN_DOUBLES
#include "lib/double_turns.glsl"
#else
#include "lib/turns.glsl"
#endif

uniform ivec3 u_turn;  // the steps in a turn, the exponent's sign, and the quarter turns in a step
uniform ivec2 u_angle;  // a quarter of a step, in radians
uniform ivec2 u_scale;  // of the result

#if IN_DOUBLES
PART from_uniform(ivec2 bits) { return PART(packDouble2x32(uvec2(bits))); }
#else
PART from_uniform(ivec2 bits) { return PART(intBitsToFloat(bits.x)); }
#endif

Z as_complex(PART x) { return Z(x, PART(0.0)); }
Z as_complex(Z z) { return z; }

Z plus(Z a, Z b) { return Z(a.re + b.re, a.im + b.im); }
Z minus(Z a, Z b) { return Z(a.re - b.re, a.im - b.im); }
Z times(Z a, Z b) { return Z(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re); }
Z scaled(Z z, PART factor) { return Z(z.re * factor, z.im * factor); }
Z conjugated(Z z) { return Z(z.re, negated(z.im)); }

// z times i, for a `way` of 1, or -i for -1.
Z turned(Z z, int way) { return Z(z.im * PART(I(-way)), z.re * PART(I(way))); }

// The same, whichever way the exponent turns.
Z quarter_turned(Z z) { return turned(z, u_turn.y); }

// The root of unity that is k * power steps round. The products may wrap: their difference is small.
Z root(I k, int power) {
    int multiple = power * u_turn.y;
    I quarters = I(roundEven(T(k) * (float(multiple) * intBitsToFloat(u_turn.z))));
    I rest = k * (4 * multiple) - quarters * u_turn.x;
    Z z;
    cosine_and_sine(opaque(PART(rest) * from_uniform(u_angle)), quarters, z.re, z.im);
    return z;
}

void store_scaled(ivec2 position, Z z) {
#if REAL_RESULT
    store0(position, z.re * from_uniform(u_scale));
#else
    store0(position, scaled(z, from_uniform(u_scale)));
#endif
}
