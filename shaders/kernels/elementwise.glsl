// Stores the operand `x`.

void kernel(ivec2 position) {
    store0(position, x(texel_at(position)));
}
