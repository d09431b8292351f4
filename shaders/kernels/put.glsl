// Writes `x` from the row of a stack that `step_number` names, and leaves the later texels alone.
// With KEEPS the earlier ones are copied from `old`, and otherwise they too are left alone.

uniform int u_stride;
uniform int u_texels;

void kernel(ivec2 position) {
    int first = first_lane(step_number(0)) * u_stride;
    int texel = texel_at(position) - first;
    V value = x(clamp(texel, 0, u_texels - 1));
#if KEEPS
    V kept = old(first + min(texel, 0));
    if (texel < 0) {
        value = kept;
        texel = 0;
    }
#endif
    if (texel >= 0 && texel < u_texels) {
        store0(position, value);
    } else {
        STORE_NOTHING;
    }
}
