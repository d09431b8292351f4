// Points each element at its root's new parent. `distances` has one int a texel.

int parent_of(int root) { return root < 0 ? root : root - first_lane(distances(max(root, 0))); }

void kernel(ivec2 position) {
    I root = roots(texel_at(position));
#if LANES == 4
    store0(position, I(parent_of(root.x), parent_of(root.y), parent_of(root.z), parent_of(root.w)));
#else
    store0(position, parent_of(root));
#endif
}
