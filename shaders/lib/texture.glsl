// Where a tensor's texels are. Elements lie in flat order, LANES a texel, in rows whose width is a
// power of two. `grid` is (log2 of the width, the last texel).

// Spare lanes can ask for any texel, and a fetch out of range is undefined.
ivec2 texel_position(ivec2 grid, int texel) {
    int safe = int(min(uint(texel), uint(grid.y)));
    return ivec2(safe & ((1 << grid.x) - 1), safe >> grid.x);
}
