// Folds the window around each element. filter_sum or filter_rank comes before, and defines:
//   Tap tap_from(value)
//   State with_tap(State state, Tap tap, Real weight)
// Four neighbours whose windows lie inside the picture read whole texels. Other elements, and all
// of them when storage is not packed, map each tap into the picture.

#include "kernels/boundary.glsl"

uniform int u_taps;
uniform ivec2 u_beyond;  // whether the picture repeats past its edges, and whether `cval` lies there

// `u_axes` has five rows for each of the window's AXES. The first four are divisors.
#define axis_stride(axis) u_axes(5 * (axis))
#define axis_length(axis) u_axes(5 * (axis) + 1)
#define axis_period(axis) u_axes(5 * (axis) + 2)
#define axis_span(axis) u_axes(5 * (axis) + 3)  // its length times its stride
#define window_size(axis) u_axes(5 * (axis) + 4).x
#define window_before(axis) u_axes(5 * (axis) + 4).y
#define interior(axis) u_axes(5 * (axis) + 4).zw  // the part of a span whose windows lie inside it
#define LAST (AXES - 1)

struct Pixel { I index; I at[AXES]; };
struct Offset { int along[AXES]; };  // from the window's corner

Pixel pixel_at(int texel) {
    Pixel pixel;
    pixel.index = texel * LANES + LANE_OFFSETS;
    for (int axis = 0; axis < AXES; axis++) {
        I line = divided(pixel.index, axis_stride(axis));
        pixel.at[axis] = line - divided(line, axis_length(axis)) * axis_length(axis).x;
    }
    return pixel;
}

Offset offset_along_last(int steps) {
    Offset offset;
    for (int axis = 0; axis < AXES; axis++) offset.along[axis] = axis == LAST ? steps : 0;
    return offset;
}

// To the next tap, or with a `step` of a whole row to the next row.
void advance(inout Offset offset, int step) {
    for (int axis = LAST; axis >= 0; axis--) {
        int moved = offset.along[axis] + step;
        step = int(moved >= window_size(axis));
        offset.along[axis] = step != 0 ? 0 : moved;
    }
}

Tap mapped_tap(Pixel pixel, Offset offset) {
    I index = pixel.index;
    B outside = B(false);
    for (int axis = 0; axis < AXES; axis++) {
        int size = axis_length(axis).x;
        I at = pixel.at[axis] + (offset.along[axis] - window_before(axis));
        I inside = u_beyond.x != 0 ? repeated(at, size, axis_period(axis)) : clamp(at, 0, size - 1);
        index += (inside - pixel.at[axis]) * axis_stride(axis).x;
        outside = either(outside, is_outside(at, size));
    }
    return select(both(outside, B(u_beyond.y != 0)), tap_from(cval(0)), tap_from(x_anywhere(index)));
}

#if !WEIGHTS
#define four_weights(first) real(T(1.0))
#define weight_at(tap) real(T(1.0))
#define spread(four, lane) (four)
#elif LANES == 1
#define weight_at(tap) real(weights(tap))
#else
#if AXES == 1
#define four_weights(first) real(weights((first) >> 2))
#else
#define four_weights(first) real(weights(first))
#endif
#define weight_at(tap) spread(four_weights((tap) & ~3), tap)
#endif

#if LANES == 4
bool is_interior(int texel) {
    bool inside = true;
    for (int axis = 0; axis < AXES; axis++) {
        int lines = 4 * texel, place = take_remainder(lines, axis_span(axis));
        inside = inside && place >= interior(axis).x && place + 3 < interior(axis).y;
    }
    return inside;
}

// A cursor gives the taps along the window's last axis. It needs a `refill` for every four.
#if UNIT_STRIDE
// Neighbouring taps overlap, so four of them need one new texel. Backwards, the same code runs
// on the picture in reverse, where element n is at ~n.
struct Cursor { int at; V near; V far; V taps; V later; };

V in_order(V four, bool backwards) { return select(B(backwards), swizzled(four, .wzyx), four); }
V texel_towards(int texel, bool backwards) { return in_order(x(backwards ? ~texel : texel), backwards); }

Cursor cursor_at(int first, bool backwards) {
    int at = backwards ? ~(first + 3) : first;
    return Cursor(at, texel_towards(at >> 2, backwards), texel_towards((at >> 2) + 1, backwards), V(0), V(0));
}

void refill(inout Cursor cursor, bool backwards) {
    V next = texel_towards((cursor.at >> 2) + 2, backwards);
    V taps = slide(cursor.near, cursor.far, cursor.at), later = slide(cursor.far, next, cursor.at);
    cursor = Cursor(cursor.at + 4, cursor.far, next, taps, later);
}

V next_tap(inout Cursor cursor, bool backwards) {
    V tap = cursor.taps;
    cursor.taps = spliced(tap, .yzw, cursor.later, .x);
    cursor.later = swizzled(cursor.later, .yzwx);
    return in_order(tap, backwards);
}
#else
struct Cursor { int at; };

Cursor cursor_at(int first, bool backwards) { return Cursor(first); }

void refill(inout Cursor cursor, bool backwards) {}

V next_tap(inout Cursor cursor, bool backwards) {
    int at = cursor.at;
    cursor.at += backwards ? -axis_stride(LAST).x : axis_stride(LAST).x;
#if ALIGNED
    return x(at >> 2);
#else
    return slide(x(at >> 2), x((at >> 2) + 1), at);
#endif
}
#endif
#endif

#if SYMMETRY
// SciPy's order for a line of symmetric weights: the centre, then each pair from the outside in.
Real over_window(int texel, Real total) {
    int radius = u_taps >> 1, first = texel * LANES;
#if CENTRED
    total = times(real(x(texel)), weight_at(radius));
#else
    total = times(mapped_tap(pixel_at(texel), offset_along_last(radius)), weight_at(radius));
    first += (radius - window_before(0)) * axis_stride(0).x;
#endif
#if LANES == 4
    if (is_interior(texel)) {
        int reach = radius * axis_stride(0).x;
        Cursor before = cursor_at(first - reach, false), after = cursor_at(first + reach, true);
        for (int group = 0; group < radius; group += 4) {
            Real four = four_weights(group);
            refill(before, false);
            refill(after, true);
            for (int lane = 0; lane < min(radius - group, 4); lane++) {
                Real pair = pair_of(next_tap(before, false), next_tap(after, true));
                total = with_tap(total, pair, spread(four, lane));
            }
        }
        return total;
    }
#endif
    // One tap a turn, since llvmpipe runs a turn even for the interior.
    Pixel pixel = pixel_at(texel);
    Real before = total;
    for (int turn = 0; turn < 2 * radius; turn++) {
        int tap = turn >> 1;
        bool is_after = (turn & 1) != 0;
        Real seen = mapped_tap(pixel, offset_along_last(is_after ? 2 * radius - tap : tap));
        if (is_after) total = with_tap(total, JOIN(before, seen), weight_at(tap));
        before = seen;
    }
    return total;
}
#else
State over_window(int texel, State state) {
    int taps = u_taps - LAST_FIRST;
    Offset offset = offset_along_last(0);
#if LAST_FIRST
    state = with_tap(state, mapped_tap(pixel_at(texel), offset_along_last(taps)), weight_at(taps));
#endif
#if LANES == 4
    if (is_interior(texel)) {
        int width = window_size(LAST) - LAST_FIRST;
        for (int row = 0; row < taps; row += width) {
            int first = 4 * texel;
            for (int axis = 0; axis < AXES; axis++) {
                first += (offset.along[axis] - window_before(axis)) * axis_stride(axis).x;
            }
            Cursor cursor = cursor_at(first, false);
            for (int group = 0; group < width; group += 4) {
                Real four = four_weights(row + group);
                refill(cursor, false);
                for (int lane = 0; lane < min(width - group, 4); lane++) {
                    state = with_tap(state, tap_from(next_tap(cursor, false)), spread(four, lane));
                }
            }
            advance(offset, width);
        }
        return state;
    }
#endif
    Pixel pixel = pixel_at(texel);
    for (int tap = 0; tap < taps; tap++) {
        state = with_tap(state, mapped_tap(pixel, offset), weight_at(tap));
        advance(offset, 1);
    }
    return state;
}
#endif

void kernel(ivec2 position) {
    int texel = texel_at(position);
#if SEARCHES
    Key found = first_guess(texel);
    for (int bit = u_bits.x; bit > u_bits.y; bit--) {
        State tally = over_window(texel, State(with_bit(found, bit), I(0)));
        found = select(le(tally.below, I(u_rank)), tally.guess, found);
    }
    store0(position, epilogue(texel, result_of(found)));
#else
    store0(position, epilogue(texel, result_of(over_window(texel, start()))));
#endif
}
