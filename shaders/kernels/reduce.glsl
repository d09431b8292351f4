// One invocation totals whole parts.

void kernel(ivec2 position) {
    run_folds(texel_at(position), position, 0, true);
}
