// Where a tensor's texels are. Elements lie in flat order, LANES a texel, in rows whose width is a
// power of two. `grid` is (log2 of the width, the last texel).

// Spare lanes can ask for any texel, and a fetch out of range is undefined.
ivec2 texel_position(ivec2 grid, int texel) {
    int safe = int(min(uint(texel), uint(grid.y)));
    return ivec2(safe & ((1 << grid.x) - 1), safe >> grid.x);
}

// The same for the texel that holds an element of a packed texture.
ivec2 element_position(ivec2 grid, int index) {
    uint safe = min(uint(index), uint(grid.y) * 4u + 3u);
    return ivec2((safe >> 2) & uint((1 << grid.x) - 1), safe >> (grid.x + 2));
}

bool is_one_texel(ivec4 index) { return index == (index.x & ~3) + ivec4(0, 1, 2, 3); }
bool is_one_element(ivec4 index) { return index == index.xxxx; }
