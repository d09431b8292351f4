// The cosine and sine of an angle that is known exactly as a share of a turn. Integer arithmetic
// splits it into whole quarter turns and a `rest` of up to about π/4. The series are Taylor's.

void cosine_and_sine(T rest, I quarters, out T cosine, out T sine) {
    T z = rest * rest;
    T s = z * (1.0 / 362880.0) - 1.0 / 5040.0;
    s = s * z + 1.0 / 120.0;
    s = s * z - 1.0 / 6.0;
    s = rest + opaque(rest * z * s);
    T c = z * (-1.0 / 3628800.0) + 1.0 / 40320.0;
    c = c * z - 1.0 / 720.0;
    c = c * z + 1.0 / 24.0;
    c = c * z - 0.5;
    c = c * z + 1.0;
    B swapped = ne(quarters & 1, I(0));
    cosine = times_sign_of(select(swapped, s, c), intBitsToFloat((quarters + 1) << 30));
    sine = times_sign_of(select(swapped, c, s), intBitsToFloat(quarters << 30));
}
