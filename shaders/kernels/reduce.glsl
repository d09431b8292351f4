// One invocation totals whole parts.

void kernel(ivec2 position) {
    write(position, share_of(texel_at(position), 0, 1));
}
