// Finds where each tile's share of each group ends in the partitioned line. The shares are
// numbered group by group. A workgroup has one line, and each thread a stretch of its shares.

#include "lib/index.glsl"
#include "kernels/running_counts.glsl"

uniform int u_shares;
uniform ivec4 u_tiles;  // in a line, as `divided` takes it

// The running totals of the sizes of a texel's shares.
I sizes_so_far(int line, int texel) {
    I share = texel * LANES + LANE_OFFSETS, kind = divided(share, u_tiles);
    I sizes = select(lt(share, I(u_shares)), counts(16 * (share + (line - kind) * u_tiles.x) + kind), I(0));
#if LANES == 4
    sizes.yzw += sizes.xyz;
    sizes.zw += sizes.xy;
#endif
    return sizes;
}

int last_of(I sizes) { return ivec4(sizes).w; }

void kernel(int line, int thread) {
    int texels = (u_shares + LANES - 1) / LANES, each = (texels + THREADS - 1) / THREADS;
    int first = thread * each, end = min(first + each, texels), total = 0;
    for (int texel = first; texel < end; texel++) {
        total += last_of(sizes_so_far(line, texel));
    }
    run_totals(thread, total);
    total = running[thread] - total;
    for (int texel = first; texel < end; texel++) {
        I ends = total + sizes_so_far(line, texel);
        store0(position_of(line * texels + texel), ends);
        total = last_of(ends);
    }
}
