// Gives each element the count of regions up to its root, unless the joining was cut short.

#if ATOMICS
uniform int u_size;
#endif

void kernel(ivec2 position) {
    I root = roots(texel_at(position));
    I number = select(lt(root, I(0)), I(0), counts(max(root, 0)));
#if ATOMICS
    number = first_lane(distances(u_size)) == 0 ? number : I(UNFINISHED);
#endif
    store0(position, number);
}
