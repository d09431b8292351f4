// Gathers the render targets of a tiled product into rows of whole texels.

uniform ivec4 u_result[2];  // divisors: texels in a row, rows
uniform ivec2 u_tiles;  // across and down

void kernel(ivec2 position) {
    int matrix = texel_at(position);
    uint column = uint(take_remainder(matrix, u_result[0]));
    uint row = uint(take_remainder(matrix, u_result[1]));
    int tile = (matrix * u_tiles.y + int(row / TILE_ROWS)) * u_tiles.x + int(column / TILE_TEXELS);
    int wanted = int(row % TILE_ROWS * TILE_TEXELS + column % TILE_TEXELS);
    V value = V(0);
#define READ(at, target) if (wanted == at) value = target(tile);
    EACH_TARGET(READ)
    store0(position, value);
}
