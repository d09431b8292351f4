// The arithmetic that all forms of attention share. kernels/attention.py names the operands.
//
// An invocation holds ROWS own lines. A texel of scores has one of them against LANES other lines.
// A row's peak and total have one value in all lanes, and only the first is read.
// Each loop over an array runs for the array's whole length, which makes compilers unroll it.

#include "lib/exponential.glsl"
#include "lib/index.glsl"

uniform ivec4 u_counts;  // own lines, other lines, matrices, 1 if it is causal
uniform ivec4 u_texels;  // in a line of `own`, of `own_slope`, of `values` and of the result
uniform ivec4 u_strips;  // a divisor: the strips of own lines in a matrix
uniform ivec4 u_parts;  // a divisor: the parts into which the lines that a strip sees are split

#if DOUBLES
#define HIDDEN double_from_words(U(0), U(0xfff00000u | uint(u_zero)))
#define LOWEST double_from_words(U(0xffffffffu), U(0xffefffffu))
#define NEXT_LOWEST double_from_words(U(0xfffffffeu), U(0xffefffffu))
#define UNDEFINED double_from_words(U(0), U(0x7ff80000u | uint(u_zero)))

V greater(V a, V b) { return at_least(a, b); }
V decay(V x) { return exp_float64(x); }
#define quotient_of(a, b) divide_float64(a, b)
#else
#define HIDDEN negated(INF)
#define LOWEST intBitsToFloat(I(SIGN_BIT | 0x7f7fffff))
#define NEXT_LOWEST intBitsToFloat(I(SIGN_BIT | 0x7f7ffffe))
#define UNDEFINED NAN

V greater(V a, V b) { return max(a, b); }

// e^x for x up to 0, or NaN. A subnormal result is 0.
V decay(V x) {
    I n;
    V significand = 1.0 + expm1_reduced(reduce_by_ln2(x, n));
    return select(lt(x, V(-87.3)), V(0), significand * power_of_two(n));
}
#define quotient_of(a, b) divide_float32(a, b)
#endif

// A square of elements: a texel of each of LANES neighbouring lines.
#if LANES == 4
struct Square { V x; V y; V z; V w; };

#define SQUARE(texel_of_line, first, at) Square(texel_of_line(first, at), texel_of_line(first + 1, at), texel_of_line(first + 2, at), texel_of_line(first + 3, at))
#define alike(v) swizzled(v, .xxxx)

Square transposed(Square s) {
    return Square(
        from_each(s.x, s.y, s.z, s.w, .x), from_each(s.x, s.y, s.z, s.w, .y),
        from_each(s.x, s.y, s.z, s.w, .z), from_each(s.x, s.y, s.z, s.w, .w));
}

// Four products are added to each other first, so that a long sum is rounded less often.
V times(V a, Square s) {
    return (swizzled(a, .x) * s.x + swizzled(a, .y) * s.y) + swizzled(a, .z) * s.z + swizzled(a, .w) * s.w;
}

V greatest_lane(V v) {
    V pairs = greater(v, swizzled(v, .yxwz));
    return alike(greater(pairs, swizzled(pairs, .zwxy)));
}

V sum_of_lanes(V v) {
    V pairs = v + swizzled(v, .yxwz);
    return alike(pairs + swizzled(pairs, .zwxy));
}
#else
#define Square V
#define SQUARE(texel_of_line, first, at) texel_of_line(first, at)
#define alike(v) (v)
#define transposed(s) (s)
#define times(a, s) ((a) * (s))
#define greatest_lane(v) (v)
#define sum_of_lanes(v) (v)
#endif

struct Rows { V of[ROWS]; };

Rows in_each_row(V value) {
    Rows rows;
    for (int row = 0; row < ROWS; row++) rows.of[row] = value;
    return rows;
}

// The strip of own lines that is being worked on, and the other lines that any of them sees.
int matrix;
int first_own;
int first_reach;
ivec2 seen;

// Moves to a strip of `height` own lines. One past the last matrix sees nothing.
void go_to_strip(int strip, int height) {
    matrix = strip;
    first_own = take_remainder(matrix, u_strips) * height;
    locate_operands(min(matrix, u_counts.z - 1));
    first_reach = first_lane(reach_at(0, 0));
#if BY_KEY
    int first_query = first_own < first_reach ? 0 : u_counts.w != 0 ? first_own - first_reach + 1 : u_counts.y;
    seen = ivec2(first_query & -LANES, u_counts.y);
#else
    int last_query = min(first_own + height, u_counts.x) - 1;
    seen = ivec2(0, clamp(first_reach + last_query * u_counts.w, 0, u_counts.y));
#endif
    seen.y = matrix < u_counts.z ? seen.y : 0;
}

// Narrows the lines that the strip sees to one part of them, in whole steps of a power of two.
void keep_part(int part, int lines_a_step) {
    int share = first_lane(divided(I(max(seen.y - seen.x, 0) + u_parts.x - 1), u_parts));
    share = (share + lines_a_step - 1) & -lines_a_step;
    seen.x += part * share;
    seen.y = min(seen.x + share, seen.y);
}

// A line that the strip does not see may hold NaN, which a weight of 0 would not hide.
V seen_values_at(int line, int texel) { return select(B(line < seen.y), values_at(line, texel), V(0)); }

// The scores of an own line against the others from `first`, given their dot products.
// One that overflows downwards is LOWEST, which no other is, so that it differs from a hidden one.
V scores_from(V products, int own_line, int first) {
    I others = first + LANE_OFFSETS;
#if BY_KEY
    B is_open = both(lt(I(own_line), first_reach + others * u_counts.w), lt(others, I(u_counts.y)));
#else
    B is_open = lt(others, I(min(first_reach + own_line * u_counts.w, u_counts.y)));
#endif
    V scores = opaque(products);
#if BOOL_MASK
    is_open = both(is_open, mask_at(own_line, first));
#elif ADDED_MASK
    V added = mask_at(own_line, first);
    is_open = both(is_open, ne(added, HIDDEN));
    scores = opaque(scores + added);
#endif
    scores = select(lt(scores, NEXT_LOWEST), select(lt(scores, LOWEST), LOWEST, NEXT_LOWEST), scores);
    return select(is_open, scores, HIDDEN);
}

// The terms of the sum: for an online softmax the scores, and otherwise the weights.
V terms_from(V products, V slopes, int own_line, int first) {
    V scores = scores_from(products, own_line, first);
#if ONLINE
    return scores;
#else
    V below = scores - peak_at(own_line, first);
    V weights = decay(select(gt(below, V(0)), V(0), below));
#if SLOPES
    weights *= opaque(slopes) - baseline_at(own_line, first);
#endif
    return select(eq(scores, HIDDEN), V(0), weights);
#endif
}

// Raises a peak to at least `candidate`, and gives the factor by which earlier sums shrink.
V raise_peak(inout V peak, V candidate) {
    V earlier = alike(peak);
    peak = alike(greater(earlier, candidate));
    return alike(decay(earlier - peak));
}

// The same, which also turns scores that are at most `candidate` into weights and adds them up.
V softmax_step(inout V scores, V candidate, inout V peak, inout V total) {
    V shrink = raise_peak(peak, candidate);
    scores = decay(scores - peak);
    total = alike(total) * shrink + sum_of_lanes(scores);
    return shrink;
}

// A texel of the result. A total of 0 means that every score was hidden.
V finished(V sum, V peak, V total, int texel) {
#if ONLINE
    B sees_nothing = eq(alike(total), V(0));
    total = select(either(sees_nothing, gt(alike(peak), LOWEST)), alike(total), UNDEFINED);
#if VALUES
    return select(sees_nothing, select(B(NAN_IF_HIDDEN), UNDEFINED, V(0)), sum * quotient_of(V(1), total));
#else
    peak = select(gt(alike(peak), NEXT_LOWEST), alike(peak), LOWEST);  // as it was in the mask
    return select(eq((texel * LANES + LANE_OFFSETS) & 1, I(0)), peak, total);
#endif
#else
    return sum;
#endif
}

// Writes a texel of the result from a workgroup, or with PARTS one of a part's sums.
// For an online softmax a part has two more texels after those: its peak and its total.
void store_sum(int own_line, int part, int texel, bool may_be_first, V sum, V peak, V total) {
    int row = matrix * u_counts.x + own_line;
    bool exists = matrix < u_counts.z && own_line < u_counts.x;
#if PARTS
    int start = (row * u_parts.x + part) * (u_texels.z + 2 * ONLINE);
    if (exists && texel < u_texels.z) store0(position_of(start + texel), sum);
#if ONLINE
    if (may_be_first && exists && texel == 0) {
        store0(position_of(start + u_texels.z), alike(peak));
        store0(position_of(start + u_texels.z + 1), alike(total));
    }
#endif
#else
    V value = finished(sum, peak, total, texel);
    if (exists && texel < u_texels.w) store0(position_of(row * u_texels.w + texel), value);
#endif
}
