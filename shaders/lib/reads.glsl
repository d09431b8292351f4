// Reads a tensor's texture. This is included once for each kind of texture: SOURCE is its
// sampler or image type, and V the type of its texels. It needs lanes.glsl for the same V.

#include "lib/texture.glsl"

V fetch_at(SOURCE source, ivec2 position) {
#if IMAGES
    return V(imageLoad(source, position));
#elif SAMPLED
    vec2 centre = (vec2(position) + 0.5) * (1.0 / vec2(textureSize(source, 0)));
    return V(textureLod(source, centre, 0.0));
#else
    return V(texelFetch(source, position, 0));
#endif
}

V fetch(SOURCE source, ivec2 grid, int texel) { return fetch_at(source, texel_position(grid, texel)); }

// One element of a packed texture, in every lane.
V splat(SOURCE source, ivec2 grid, int index) {
    return shuffle(fetch_at(source, element_position(grid, index)), ivec4(index));
}

// Four elements in a row, for a product's loop, which makes dozens of fetches together. The slides'
// conditions are made to depend on the texels, or they would all fill a GPU's scalar registers at once.
V in_a_row(SOURCE source, ivec2 grid, int first) {
    V low = fetch(source, grid, first >> 2), high = fetch(source, grid, (first >> 2) + 1);
    return slide(low, high, first | (int(high.x) & u_zero));
}

V backwards(SOURCE source, ivec2 grid, int first) { return in_a_row(source, grid, first - 3).wzyx; }

// Every second element, from the start of a texel.
V every_other(SOURCE source, ivec2 grid, int first) {
    return V(fetch(source, grid, first >> 2).xz, fetch(source, grid, (first >> 2) + 1).xz);
}

// Two elements twice each, from an even index.
V doubled(SOURCE source, ivec2 grid, int first) {
    V texel = fetch(source, grid, first >> 2);
    return select(bvec4((first & 2) != 0), texel.zzww, texel.xxyy);
}

V doubled_anywhere(SOURCE source, ivec2 grid, int first) { return in_a_row(source, grid, first).xxyy; }

// Any four elements of a packed texture. Each texel is fetched once, so aligned and broadcast
// reads cost one fetch without a program of their own.
V gather(SOURCE source, ivec2 grid, ivec4 index) {
    ivec4 texels = ivec4(uvec4(index) >> 2);
    int texel = max(max(texels.x, texels.y), max(texels.z, texels.w));
    V result = V(0);
    do {
        V lanes = shuffle(fetch(source, grid, texel), index);
        result = select(equal(texels, ivec4(texel)), lanes, result);
        ivec4 waiting = texels | ~((texels - texel) >> 31);
        texel = max(max(waiting.x, waiting.y), max(waiting.z, waiting.w));
    } while (texel >= 0);
    return result;
}

// The same in four fetches, for a shader that has no room for another loop.
V gather_each(SOURCE source, ivec2 grid, ivec4 index) {
    return V(splat(source, grid, index.x).x, splat(source, grid, index.y).x,
             splat(source, grid, index.z).x, splat(source, grid, index.w).x);
}

// The same for a GPU, which skips three of the fetches if `index` is one texel, in order.
V gather_or_texel(SOURCE source, ivec2 grid, ivec4 index, bool one_texel) {
    V result = fetch_at(source, element_position(grid, index.x));
    if (!one_texel) {
        result = V(shuffle(result, index.xxxx).x, splat(source, grid, index.y).x,
                   splat(source, grid, index.z).x, splat(source, grid, index.w).x);
    }
    return result;
}

// Likewise, if all four indices are the same.
V gather_or_splat(SOURCE source, ivec2 grid, ivec4 index, bool one_element) {
    V result = splat(source, grid, index.x);
    if (!one_element) {
        result.y = splat(source, grid, index.y).x;
        result.z = splat(source, grid, index.z).x;
        result.w = splat(source, grid, index.w).x;
    }
    return result;
}

// Four elements in a row, in two fetches.
V neighbours(SOURCE source, ivec2 grid, int first) {
    return slide(fetch(source, grid, first >> 2), fetch(source, grid, (first >> 2) + 1), first);
}

// The same for a GPU, which skips the second fetch if they fill one texel.
V neighbours_or_texel(SOURCE source, ivec2 grid, int first) {
    V result = fetch(source, grid, first >> 2);
    if ((first & 3) != 0) {
        result = slide(result, fetch(source, grid, (first >> 2) + 1), first);
    }
    return result;
}
