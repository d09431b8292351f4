// Types, comparison and selection for one lane. packed.glsl has the same names for four.

#define T float
#define I int
#define U uint
#define B bool
#define LANES 1

#define lt(a, b) ((a) < (b))
#define le(a, b) ((a) <= (b))
#define gt(a, b) ((a) > (b))
#define ge(a, b) ((a) >= (b))
#define eq(a, b) ((a) == (b))
#define ne(a, b) ((a) != (b))
#define invert(a) (!(a))
#define any_lane(a) (a)
#define all_lanes(a) (a)
#define LANE_OFFSETS 0
#define first_lane(a) (a)
#define lanes_from(f, first) f(first)
#define shift_lanes(a, last) (last)

bool both(bool a, bool b) { return a && b; }
bool either(bool a, bool b) { return a || b; }

float select(bool c, float a, float b) { return intBitsToFloat(c ? floatBitsToInt(a) : floatBitsToInt(b)); }
int select(bool c, int a, int b) { return c ? a : b; }
uint select(bool c, uint a, uint b) { return c ? a : b; }
bool select(bool c, bool a, bool b) { return c ? a : b; }
