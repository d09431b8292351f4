// Several threads of a workgroup share each part.

void kernel(int group, int thread) {
    int texel = shared_task(group, thread);
    run_folds(texel, position_of(texel), thread, sharer_of(thread) == 0 && texel <= u_last / LANES);
}
