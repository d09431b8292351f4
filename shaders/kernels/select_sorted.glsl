// Reads the wanted places of sorted lines. In `x` and in the result, each line starts at a texel.

#include "lib/index.glsl"
#include "kernels/select_places.glsl"

uniform int u_stride;
uniform ivec4 u_line_texels;  // of the result, as `divided` takes it

void kernel(ivec2 position) {
    int line = texel_at(position), first = take_remainder(line, u_line_texels) * LANES;
    store0(position, x(line * u_stride + lanes_from(place_at, first)));
}
