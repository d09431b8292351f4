// The terms that a radix's pass combines. Term r of each lane is r runs after its `first`.

uniform ivec4 u_run;  // as a divisor, like the next
uniform ivec4 u_done;  // the product of the earlier radices
#if LOOP
uniform int u_radix;
#endif

#if !IN_PAIRS
Z texel_of(int texel) { return as_complex(x(texel)); }
Z elements_at(I index) { return as_complex(x(index)); }
#elif LANES == 4
Z texel_of(int texel) {
    PART low = x(2 * texel), high = x(2 * texel + 1);
    return Z(spliced(low, .xz, high, .xz), spliced(low, .yw, high, .yw));
}
Z elements_at(I index) { return Z(x(2 * index), x(2 * index + 1)); }
#else
Z texel_of(int texel) { return Z(x(2 * texel), x(2 * texel + 1)); }
#endif

// The number of each lane's result or butterfly. In runs they share all but their place in the run.
I lane_numbers(int texel) {
#if RUNS
    return I(texel * LANES);
#else
    return texel * LANES + LANE_OFFSETS;
#endif
}

Z term(I first, int r) {
#if RUNS
    return texel_of(int(uint(first_lane(first) + r * u_run.x) / uint(LANES)));
#elif ROWS
    // r is a constant, so four neighbouring terms share these fetches.
    ivec4 texels = (first >> 2) + (r >> 2);
    Z a = texel_of(texels.x), b = texel_of(texels.y), c = texel_of(texels.z), d = texel_of(texels.w);
    int at = r & 3;
    return Z(from_each(a.re, b.re, c.re, d.re, [at]), from_each(a.im, b.im, c.im, d.im, [at]));
#else
    return elements_at(first + r * u_run.x);
#endif
}
