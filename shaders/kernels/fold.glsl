// What reductions and scans share. One fold_*.glsl follows, and defines for its kind:
//   State neutral()                      the total of no elements
//   State element(V value, I extra)      the total of one, from the operands `x` and `x_extra`
//   State merge(State a, State b)
//   void write(ivec2 position, State s)  in the form that `element` reads in the next pass

#include "lib/index.glsl"

struct State { V value; EXTRA extra; };

#define LOAD(at) element(WIDENED(x(at)), x_extra(at))
#define SWIZZLED(state, lanes) State(state.value.lanes, state.extra.lanes)

// The operand has the shape (outer, length, inner). Each line along its middle axis is cut into
// parts of u_chunk elements. The first three are as `divided` takes them.
uniform ivec4 u_length;
uniform ivec4 u_inner;
uniform ivec4 u_parts;
uniform int u_chunk;
uniform int u_last;  // the index of the last result

State pick(B condition, State a, State b) {
    return State(select(condition, a.value, b.value), select(condition, a.extra, b.extra));
}

I divided(I n, ivec4 by) { return by.x == 1 ? n : axis_quotient(n, by); }

// The results that a texel holds. A spare texel repeats the last, so that no index overflows.
I results_in(int texel) { return min(texel, u_last / LANES) * LANES + LANE_OFFSETS; }

// PLACE makes an operand's argument from the lanes' indices. It is this, if they fill one texel.
int texel_of(I index) { return int(uint(first_lane(index)) / uint(LANES)); }
