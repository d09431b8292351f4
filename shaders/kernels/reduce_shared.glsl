// Several threads of a workgroup share each part, and merge their totals in shared memory.

uniform int u_sharers;  // threads a part: a power of two
uniform int u_spacing;  // between their numbers, so that neighbouring threads read neighbours

shared State shares[THREADS];

void kernel(int group, int thread) {
    int sharer = (thread / u_spacing) % u_sharers;
    int within = thread % u_spacing + thread / (u_spacing * u_sharers) * u_spacing;
    int texel = group * (THREADS / u_sharers) + within;
    State total = share_of(texel, sharer, u_sharers);
    for (int upper = u_sharers / 2; upper > 0; upper /= 2) {
        shares[thread] = total;
        barrier();
        if (sharer < upper) {
            total = merge(total, shares[thread + upper * u_spacing]);
        }
        barrier();
    }
    if (sharer == 0 && texel <= u_last / LANES) {
        write(ivec2(texel & (u_window.y - 1), texel >> u_window.x), total);
    }
}
