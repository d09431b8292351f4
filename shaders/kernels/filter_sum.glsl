// The fold of filter.glsl for a weighted sum, or for a plain sum that is then scaled.

#define Tap Real
#define State Real
#define tap_from(value) real(value)

#if SYMMETRY > 0
#define JOIN plus
#else
#define JOIN minus
#endif

#if SMALL_INTEGERS
Real pair_of(V a, V b) { return real(I(a) + SYMMETRY * I(b)); }
#else
Real pair_of(V a, V b) { return JOIN(real(a), real(b)); }
#endif

Real start() { return real(T(0.0)); }

Real with_tap(Real total, Real tap, Real weight) {
#if !WEIGHTS
    return plus(total, tap);
#elif SKIPS_ZEROS
    return select(is_zero(weight), total, plus(total, times(tap, weight)));
#else
    return plus(total, times(tap, weight));
#endif
}

R result_of(Real total) {
#if !WEIGHTS
    total = times(total, real(scale(0)));
#endif
#if INTEGER_BITS
    return wrap(R(truncated(total)), INTEGER_BITS);
#else
    return R(total);
#endif
}
