// What the passes of a merge sort share. Each line starts at a texel, and holds sorted runs of
// one length, a power of two. Only its last run may be shorter.

#include "kernels/sort_items.glsl"

uniform ivec4 u_line_texels;  // of the output, as `divided` takes it
uniform int u_run_shift;  // log2 of the texels in a run of the output
uniform int u_last_texel;  // of the output
uniform int u_length;  // of an input line, in elements

struct Destination { int line; int run; int texel; };  // the texel counts from the run's start

Destination destination_of(int texel) {
    int line = min(texel, u_last_texel);
    int along = take_remainder(line, u_line_texels);
    return Destination(line, along >> u_run_shift, along & ((1 << u_run_shift) - 1));
}
