// Copies the rows of `old` before the one that `start` names, and writes `x` from there on.
// The later texels are left alone. Workgroups never visit them.

uniform int u_stride;
uniform int u_texels;

#if IN_GROUPS
uniform int u_threads;

void kernel(int group, int thread) {
    int first = first_lane(start(0)) * u_stride, own = group * THREADS + thread;
    for (int texel = own; texel < first; texel += u_threads) {
        store0(position_of(texel), old(min(texel, first)));
    }
    for (int texel = own; texel < u_texels; texel += u_threads) {
        store0(position_of(first + texel), x(min(texel, u_texels - 1)));
    }
}
#else
void kernel(ivec2 position) {
    int first = first_lane(start(0)) * u_stride, texel = texel_at(position);
    if (texel < first) {
        store0(position, old(min(texel, first)));
    } else if (texel < first + u_texels) {
        store0(position, x(clamp(texel - first, 0, u_texels - 1)));
    } else {
        STORE_NOTHING;
    }
}
#endif
