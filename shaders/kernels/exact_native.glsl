// float64 arithmetic that rounds after each step, as SciPy's does, on a driver with doubles.
// exact_emulated.glsl has the same names and gives the same bits.

#include "lib/double.glsl"

#define Exact D

D exact(T x) { return D(x); }
D exact(I x) { return D(x); }
D exact(U x) { return D(x); }
D exact(D x) { return x; }
D exact(U64 bits) { return double_from_words(bits.lo, bits.hi); }
T as_float(D x) { return T(x); }

D plus(D a, D b) { return opaque(a + b); }
D minus(D a, D b) { return opaque(a - b); }
D times(D a, D b) { return opaque(a * b); }
B is_zero(D x) { return eq(x, D(0)); }

// Towards zero, and then to the nearest int32. NaN gives 0.
I truncated(D x) {
    B is_small = lt(magnitude_words(x).hi, U(0x41e00000u));
    I limit = select(is_nan(x), I(0), select(sign_bit(x), I(SIGN_BIT), I(~SIGN_BIT)));
    return select(is_small, I(x), limit);
}

// x - floor(x), and floor(x) as `whole`, if int32 holds that.
D fraction_of(D x, out I whole) {
    whole = truncated(x);
    whole -= I(both(lt(x, D(whole)), gt(whole, I(SIGN_BIT))));
    return minus(x, D(whole));
}

#if LANES == 4
D spread(D four, int lane) { return shuffle(four, ivec4(lane)); }
#endif
