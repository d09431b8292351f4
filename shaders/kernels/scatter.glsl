// As take.glsl, but keeps `base` where `chosen` is -1.

uniform int u_step;

void kernel(ivec2 position) {
    int texel = texel_at(position);
    I slice = chosen(texel);
    B written = ge(slice, I(0));
    V value = x(select(written, origin(texel) + slice * u_step, I(0)));
    store0(position, select(written, value, base(texel)));
}
