// Several threads of a workgroup share each part.

void kernel(int group, int thread) {
    int within = thread % u_spacing + thread / (u_spacing * u_sharers) * u_spacing;
    int texel = group * (THREADS / u_sharers) + within;
    bool stores = (thread / u_spacing) % u_sharers == 0 && texel <= u_last / LANES;
    run_folds(texel, position_of(texel), thread, stores);
}
