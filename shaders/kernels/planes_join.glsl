// Lays the words of PLANES planes side by side, as the host holds wide elements.

#if LANES > 1
#define word_of(plane) gather_each(plane, part0_grid, element)
#else
#define word_of(plane) fetch(plane, part0_grid, element)
#endif

void kernel(ivec2 position) {
    I word = texel_at(position) * LANES + LANE_OFFSETS;
    I element = word >> (PLANES / 2);
    B is_odd = eq(word & 1, I(1));
    V value = select(is_odd, word_of(part1), word_of(part0));
#if PLANES > 2
    value = select(eq(word & 2, I(2)), select(is_odd, word_of(part3), word_of(part2)), value);
#endif
    store0(position, value);
}
