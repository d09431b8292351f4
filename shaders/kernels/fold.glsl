// What reductions and scans share. Each fold of a shader then adds fold_state.glsl and the
// fold_*.glsl of its kind, under names of its own. That file defines:
//   State neutral()                    the total of no elements
//   State element(V value, I extra)    the total of one
//   State merge(State a, State b)
//   V finished(State total)            in the form that `element` reads in the next pass

#include "lib/index.glsl"

// The operand has the shape (outer, length, inner). Each line along its middle axis is cut into
// parts of u_chunk elements. The first three are as `divided` takes them.
uniform ivec4 u_length;
uniform ivec4 u_inner;
uniform ivec4 u_parts;
uniform int u_chunk;
uniform int u_last;  // the index of the last result

// The results that a texel holds. A spare texel repeats the last, so that no index overflows.
I results_in(int texel) { return min(texel, u_last / LANES) * LANES + LANE_OFFSETS; }

// PLACE makes an operand's argument from the lanes' indices. It is this, if they fill one texel.
int texel_of(I index) { return int(uint(first_lane(index)) / uint(LANES)); }
