// Types, comparison and selection for four lanes. scalar.glsl has the same names for one.

#define T vec4
#define I ivec4
#define U uvec4
#define B bvec4
#define LANES 4

#define lt(a, b) lessThan(a, b)
#define le(a, b) lessThanEqual(a, b)
#define gt(a, b) greaterThan(a, b)
#define ge(a, b) greaterThanEqual(a, b)
#define eq(a, b) equal(a, b)
#define ne(a, b) notEqual(a, b)
#define invert(a) not(a)
#define any_lane(a) any(a)
#define all_lanes(a) all(a)
#define LANE_OFFSETS ivec4(0, 1, 2, 3)
#define first_lane(a) (a).x
#define lanes_from(f, first) ivec4(f(first), f(first + 1), f(first + 2), f(first + 3))
#define shift_lanes(a, last) ivec4((a).yzw, last)

bvec4 both(bvec4 a, bvec4 b) { return bvec4(a.x && b.x, a.y && b.y, a.z && b.z, a.w && b.w); }
bvec4 either(bvec4 a, bvec4 b) { return bvec4(a.x || b.x, a.y || b.y, a.z || b.z, a.w || b.w); }

// Never mix() floats: some drivers do that by arithmetic, so a NaN that was not selected leaks.
#define EACH_LANE(c, a, b) c.x ? a.x : b.x, c.y ? a.y : b.y, c.z ? a.z : b.z, c.w ? a.w : b.w
#if INTEGER_MIX
// Each ?: is a branch that the compiler has to flatten again, and shaders have hundreds.
#define CHOSEN(c, a, b) mix(b, a, c)
#else
#define CHOSEN(c, a, b) EACH_LANE(c, a, b)
#endif
ivec4 select(bvec4 c, ivec4 a, ivec4 b) { return ivec4(CHOSEN(c, a, b)); }
uvec4 select(bvec4 c, uvec4 a, uvec4 b) { return uvec4(CHOSEN(c, a, b)); }
bvec4 select(bvec4 c, bvec4 a, bvec4 b) { return bvec4(CHOSEN(c, a, b)); }

// Selects by bits, since GLSL lets a choice between floats flush a subnormal. Never use ?: on data.
vec4 select(bvec4 c, vec4 a, vec4 b) { return intBitsToFloat(select(c, floatBitsToInt(a), floatBitsToInt(b))); }
