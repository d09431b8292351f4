// float64 comparisons, signs, classes and neighbours. All are read from the bits.

#include "lib/double_bits.glsl"

B op_equal_float64(D a, D b) { return is_equal(a, b); }
B op_not_equal_float64(D a, D b) { return invert(is_equal(a, b)); }
B op_less_float64(D a, D b) { return is_less(a, b); }
B op_less_equal_float64(D a, D b) { return invert(is_less(b, a)); }
B op_greater_float64(D a, D b) { return is_less(b, a); }
B op_greater_equal_float64(D a, D b) { return invert(is_less(a, b)); }

D op_fmin_float64(D a, D b) { return select(is_nan(a), b, select(is_nan(b), a, lesser_of(a, b))); }
D op_fmax_float64(D a, D b) { return select(is_nan(a), b, select(is_nan(b), a, greater_of(a, b))); }
D op_clip_float64(D x, D low, D high) { return lesser_of(greater_of(x, low), high); }

B op_logical_and_float64(D a, D b) { return both(is_truthy(a), is_truthy(b)); }
B op_logical_or_float64(D a, D b) { return either(is_truthy(a), is_truthy(b)); }
B op_logical_xor_float64(D a, D b) { return ne(is_truthy(a), is_truthy(b)); }
B op_logical_not_float64(D x) { return invert(is_truthy(x)); }

B op_isnan_float64(D x) { return is_nan(x); }
B op_isinf_float64(D x) { return is_inf(x); }
B op_isfinite_float64(D x) { return is_finite(x); }
B op_signbit_float64(D x) { return sign_bit(x); }

D op_negative_float64(D x) { return negated(x); }
D op_abs_float64(D x) { return magnitude(x); }
D op_sign_float64(D x) { return select(is_truthy(x), with_sign_of(D(1.0), x), D(0.0)); }
D op_copysign_float64(D a, D b) { return with_sign_of(a, b); }

D op_nextafter_float64(D x, D target) {
    D start = select(is_truthy(x), x, with_sign_of(x, target));
    B inwards = either(signs_differ(start, target), is_shorter(target, x));
    U64 next = long_add(words_of(start), extended(select(inwards, I(-1), I(is_shorter(x, target)))));
    return double_from_words(next.lo, next.hi);
}
