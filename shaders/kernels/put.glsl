// Writes `x` as the row of a stack that `step_number` names, and leaves the other texels alone.

uniform int u_stride;
uniform int u_texels;

void kernel(ivec2 position) {
    int texel = texel_at(position) - first_lane(step_number(0)) * u_stride;
    V value = x(clamp(texel, 0, u_texels - 1));
    if (texel >= 0 && texel < u_texels) {
        store0(position, value);
    } else {
        STORE_NOTHING;
    }
}
