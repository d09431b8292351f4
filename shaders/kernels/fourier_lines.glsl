// The passes before and after a complex transform. STEP names the function that gives element j of
// a line, from the source's line that starts at `start`.

uniform ivec4 u_inner;  // the stride of a line, as a divisor
uniform ivec4 u_length;  // of the result's lines, likewise
uniform int u_source_length;
uniform int u_points;  // of the signal

SOURCE_TYPE source_at(I start, I j) { return x(start + j * u_inner.x); }

Z copied(I start, I j) { return as_complex(source_at(start, j)); }

// Real signals. Their lowest frequency is real, and so is the highest of an even length.

Z half_spectrum(I start, I j) {
    Z z = copied(start, j);
    return select(either(eq(j, I(0)), eq(2 * j, I(u_points))), as_complex(z.re), z);
}

Z whole_spectrum(I start, I j) {
    Z z = half_spectrum(start, min(j, u_points - j));
    return select(gt(j, u_points - j), conjugated(z), z);
}

// A real signal of even length is transformed as half as many complex numbers.

Z paired(I start, I j) { return Z(source_at(start, 2 * j), source_at(start, 2 * j + 1)); }

Z unpaired(I start, I j) {
    Z z = copied(start, j >> 1);
    return as_complex(select(eq(j & 1, I(0)), z.re, z.im));
}

// With a `way` of -1, from the pairs' spectrum to twice the signal's. With 1, back.
Z recombined(Z z, Z mirrored, I j, int way) {
    Z other = conjugated(mirrored), turn = root(j, 1);
    return plus(plus(z, other), times(turned(turn, way), minus(z, other)));
}

Z split_spectrum(I start, I j) {
    B is_end = either(eq(j, I(0)), eq(j, I(u_source_length)));
    I at = select(is_end, I(0), j), mirrored = select(is_end, I(0), u_source_length - j);
    return recombined(copied(start, at), copied(start, mirrored), j, -1);
}

Z merged_spectrum(I start, I j) {
    return recombined(half_spectrum(start, j), half_spectrum(start, u_length.x - j), j, 1);
}

// Bluestein's method. The chirp's angle is j * j steps, which is reduced exactly.

// a * b, less a whole number of turns. a is within a turn of zero and b at most 2^15, so a float
// gets that number right to within one, and what is left cannot wrap.
I within_a_turn(I a, I b) {
    return a * b - I(roundEven(T(a) * T(b) * (0.25 * intBitsToFloat(u_turn.z)))) * u_turn.x;
}

Z chirp(I j) {
    return root(within_a_turn(within_a_turn(j, j >> 15), I(1 << 15)) + within_a_turn(j, j & 0x7fff), 1);
}

Z chirped(I start, I j) {
    I at = min(j, u_points - 1);
    return select(eq(j, at), times(copied(start, at), chirp(at)), as_complex(PART(0.0)));
}

Z chirp_filter(I start, I j) {
    I from_end = min(j, u_length.x - j);
    return select(lt(from_end, I(u_points)), chirp(min(from_end, u_points)), as_complex(PART(0.0)));
}

Z filtered(I start, I j) { return times(copied(start, j), spectrum(j)); }

void kernel(ivec2 position) {
    I index = texel_at(position) * LANES + LANE_OFFSETS;
    I row = divided(index, u_inner);
    I line = divided(row, u_length);
    I start = index + (line * u_source_length - row) * u_inner.x;
    store_scaled(position, STEP(start, row - line * u_length.x));
}
