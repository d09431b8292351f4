// The type `Real` in which a picture's weighted sums are made: float32, or with EXACT float64.

#if EXACT
#define Real Exact
#define real(x) exact(x)
#define real_from_exact(x) (x)
#else
#define Real T
#define real(x) T(x)
#define real_from_exact(x) as_float(x)

T plus(T a, T b) { return a + b; }
T minus(T a, T b) { return a - b; }
T times(T a, T b) { return a * b; }
B is_zero(T x) { return eq(magnitude_bits(x), I(0)); }

// Towards zero, and then to the nearest int32. NaN gives 0.
I truncated(T x) {
    I limit = select(is_nan(x), I(0), select(sign_bit(x), I(SIGN_BIT), I(~SIGN_BIT)));
    return select(lt(magnitude_bits(x), I(0x4f000000)), I(x), limit);
}

#if LANES == 4
// One lane of four, in every lane.
T spread(T four, int lane) { return shuffle(four, ivec4(lane)); }
#endif
#endif
