// x to the power y.

#include "lib/exact.glsl"
#include "lib/exponential.glsl"
#include "lib/logarithm.glsl"
#include "lib/quotient.glsl"

// |x|^y as 2^(y log2 |x|), for a finite y. Exact when |x| is a power of two and y is whole.
T magnitude_power(T x, T y) {
    T log_low;
    T log_high = log2_extended(unbounded_bits(magnitude_bits(x)), log_low);
    T y_high = high_half(y);
    T high = y_high * log_high;
    T low = opaque(opaque(y - y_high) * log_high + y * log_low);
    T steps = roundEven(high + low);
    T power = from_unbounded_bits(floatBitsToInt(exp2_reduced(opaque(high - steps) + low)) + (I(steps) << 23));

    // The logarithm of zero or infinity is infinite, however small y is.
    T limit = select(lt(magnitude_bits(x), I(MIN_NORMAL_BITS)), -y, y) * INF;
    steps = select(is_positive_finite(magnitude(x)), steps, limit);
    return select(gt(steps, T(128.0)), INF, select(lt(steps, T(-151.0)), T(0.0), power));
}

// x^n by squaring, for n from 0 to 15.
T small_power(T x, I n) {
    T square = x * x, fourth = square * square, eighth = fourth * fourth;
    T power = select(ne(n & 1, I(0)), x, T(1.0));
    power *= select(ne(n & 2, I(0)), square, T(1.0));
    power *= select(ne(n & 4, I(0)), fourth, T(1.0));
    return power * select(ne(n & 8, I(0)), eighth, T(1.0));
}

// What depends on y alone is worked out once a texel when y is a scalar.
T op_pow_float(T x, T y) {
    // Beyond 2^32 every power is 0, 1 or infinite, and y is even. A subnormal y acts as 2^-126.
    T size = intBitsToFloat(clamp(magnitude_bits(y), I(MIN_NORMAL_BITS), floatBitsToInt(T(4294967296.0))));
    size = select(is_truthy(y), size, T(0.0));
    B whole = eq(floor(size), size);
    B odd = eq(size - 2.0 * floor(0.5 * size), T(1.0));
    T power = magnitude_power(x, times_sign_of(size, y));

    // A square root that is a float has twelve bits at most, so rounding to twelve finds it.
    T root = high_half(intBitsToFloat(floatBitsToInt(power) + 0x800));
    T short_root = with_exponent(root, 0);
    I miss = (floatBitsToInt(short_root * short_root) ^ unbounded_bits(magnitude_bits(x))) & FRACTION_MASK;
    power = select(both(eq(y, T(0.5)), eq(miss, I(0))), root, power);

    I negative = floatBitsToInt(x) & select(odd, I(SIGN_BIT), I(0));
    power = intBitsToFloat(floatBitsToInt(power) | negative);
    B unreal = both(invert(whole), both(sign_bit(x), is_positive_finite(magnitude(x))));
    B unknown = both(is_nan(y), ne(floatBitsToInt(x), floatBitsToInt(T(1.0))));
    power = select(either(is_nan(x), either(unreal, unknown)), NAN, power);

    // Products are exact where the result is a float. Past the fourth power that takes a short x,
    // and only a short x keeps their error small. 3^15 is the last power of an odd number to fit.
    B counts = both(whole, both(ge(y, T(0.0)), le(size, T(15.0))));
    B multiply = both(counts, either(le(size, T(4.0)), eq(floatBitsToInt(x) & 0xfff, I(0))));
    T product = small_power(x, I(size));
    power = select(both(multiply, ge(magnitude_bits(product), I(MIN_NORMAL_BITS))), product, power);
    return select(eq(y, T(1.0)), x, power);
}

U wrapping_power(U x, U n) {
    U power = U(1u);
    do {
        power *= select(ne(n & 1u, U(0u)), x, U(1u));
        x *= x;
        n >>= 1;
    } while (any_lane(ne(n, U(0u))));
    return power;
}

U op_pow_uint(U x, U n) { return wrapping_power(x, n); }

// A negative power is a fraction, which truncates to zero unless x is 1 or -1.
I op_pow_int(I x, I n) {
    B negative = lt(n, I(0));
    I power = I(wrapping_power(U(x), U(select(negative, n & 1, n))));
    return select(both(negative, both(ne(x, I(1)), ne(x, I(-1)))), I(0), power);
}
