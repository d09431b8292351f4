// Reads `x` at `chosen` steps along an axis, from the element `origin` at which that axis starts.

uniform int u_step;

void kernel(ivec2 position) {
    int texel = texel_at(position);
    store0(position, x(origin(texel) + chosen(texel) * u_step));
}
