// Reading a tensor's texture. Elements lie in flat order, LANES a texel, in rows whose width is a
// power of two. `grid` is (log2 of the width, the last texel).
// Each function named _KIND exists as _float, _int and _uint, over that kind's SAMPLER and V.

// Spare lanes can ask for any texel, and a fetch out of range is undefined.
ivec2 texel_position(ivec2 grid, int texel) {
    int safe = int(min(uint(texel), uint(grid.y)));
    return ivec2(safe & ((1 << grid.x) - 1), safe >> grid.x);
}

V fetch_KIND(SAMPLER source, ivec2 grid, int texel) {
    return V(texelFetch(source, texel_position(grid, texel), 0));
}

// The lanes of `texel` that the low two bits of `index` name.
V shuffle_KIND(V texel, ivec4 index) {
    bvec4 odd = notEqual(index & 1, ivec4(0));
    V low = select(odd, texel.yyyy, texel.xxxx), high = select(odd, texel.wwww, texel.zzzz);
    return select(notEqual(index & 2, ivec4(0)), high, low);
}

// One element of a packed texture, in every lane.
V splat_KIND(SAMPLER source, ivec2 grid, int index) {
    return shuffle_KIND(fetch_KIND(source, grid, index >> 2), ivec4(index));
}

// Any four elements of a packed texture. Each texel is fetched once, so aligned and broadcast
// reads cost one fetch without a program of their own.
V gather_KIND(SAMPLER source, ivec2 grid, ivec4 index) {
    ivec4 texels = ivec4(uvec4(index) >> 2);
    int texel = max(max(texels.x, texels.y), max(texels.z, texels.w));
    V result = V(0);
    do {
        V lanes = shuffle_KIND(fetch_KIND(source, grid, texel), index);
        result = select(equal(texels, ivec4(texel)), lanes, result);
        ivec4 waiting = texels | ~((texels - texel) >> 31);
        texel = max(max(waiting.x, waiting.y), max(waiting.z, waiting.w));
    } while (texel >= 0);
    return result;
}

// The same in four fetches, for a shader that has no room for another loop.
V gather_each_KIND(SAMPLER source, ivec2 grid, ivec4 index) {
    return V(splat_KIND(source, grid, index.x).x, splat_KIND(source, grid, index.y).x,
             splat_KIND(source, grid, index.z).x, splat_KIND(source, grid, index.w).x);
}
