// Running totals, by threads that walk along a part and store each texel as they pass it.
//
// With ROWS a step is a texel of neighbours in one line. A texel that two parts share is stored by
// the first, which may have to start the next line in it. Otherwise the lanes are neighbouring
// lines, and each row of the output is filled up to whole texels.

uniform ivec4 u_across;  // a divisor: the texels in such a row
uniform ivec2 u_walks;  // how many there are, and the steps of the longest

// `first` and `end` count elements with ROWS, and otherwise rows.
struct Walker { int first; int end; int line_end; int column; };

#if ROWS
int output_texel(Walker walker, int at) { return (walker.first >> 2) + at; }
I indices(Walker walker, int at) { return output_texel(walker, at) * 4 + LANE_OFFSETS; }

bool owns(Walker walker, int at) {
    int index = indices(walker, at).x;
    return index >= walker.first && index < walker.end;
}

State last_lane(State total) { return State(spread_lane(total.value, 3), spread_lane(total.extra, 3)); }

// Gives each lane the total of its line's elements in the texel, up to its own.
State through_lanes(State total, I reach) {
    State neighbour = State(swap_neighbours(total.value), swap_neighbours(total.extra));
    total = merge(pick(ge(reach, I(4, 1, 4, 1)), neighbour, neutral()), total);
    State first_pair = State(spread_lane(total.value, 1), spread_lane(total.extra, 1));
    return merge(pick(ge(reach, I(4, 4, 1, 2)), first_pair, neutral()), total);
}

State advanced(Walker walker, int at, State total, State next) {
    I past_end = indices(walker, at) - walker.line_end;
    B same_line = lt(past_end, I(0));
    next = through_lanes(next, select(same_line, LANE_OFFSETS, past_end));
    return merge(pick(same_line, last_lane(total), neutral()), next);
}
#else
int output_texel(Walker walker, int at) { return (walker.first + at) * u_across.x + walker.column; }
I indices(Walker walker, int at) { return (walker.first + at) * u_inner.x + walker.column * LANES + LANE_OFFSETS; }
bool owns(Walker walker, int at) { return walker.first + at < walker.end; }
State last_lane(State total) { return total; }
State through_lanes(State total, I reach) { return total; }
State advanced(Walker walker, int at, State total, State next) { return merge(total, next); }
#endif

State read_step(Walker walker, int at) {
    I index = indices(walker, at);
    State next = element(WIDENED(x(PLACE(index))), x_extra(PLACE(index)));
#if ROWS
    next = pick(ge(index, I(walker.first)), next, neutral());
#endif
    return next;
}

void store_steps(Walker walker, int first, int end, State total, bool stores) {
    for (int at = first; at < end; at++) {
        total = advanced(walker, at, total, read_step(walker, at));
        if (stores && owns(walker, at)) {
            ivec2 position = position_of(output_texel(walker, at));
            store0(position, finished(total));
#if STORES_EXTRA
            store1(position, total.extra);
#endif
        }
    }
}

// Finds a walk's part, and the total of the parts before it.
Walker start_walk(int number, out State carried) {
    int line = min(number, u_walks.x - 1);
    int column = take_remainder(line, u_across);
    int part = take_remainder(line, u_parts);
    I before = I((line * u_parts.x + max(part - 1, 0)) * u_inner.x + column * LANES);
#if !ROWS
    before += LANE_OFFSETS;
#endif
    carried = pick(B(part > 0), element(CARRY_WIDENED(carry(before)), carry_extra(before)), neutral());
    int first = line * u_length.x + part * u_chunk, line_end = (line + 1) * u_length.x;
    return Walker(first, min(first + u_chunk, line_end), line_end, column);
}

#if SHARED
#include "kernels/sharers.glsl"

shared State shares[THREADS];

// In each round, every sharer totals RUN steps. Those totals are scanned in shared memory, and the
// sharer then walks its steps again, from the total of all that come before them.
void kernel(int group, int thread) {
    int number = shared_task(group, thread), sharer = sharer_of(thread);
    State carried;
    Walker walker = start_walk(number, carried);
    for (int start = 0; start < u_walks.y; start += u_sharers * RUN) {
        int first = start + sharer * RUN;
        State total = read_step(walker, first);
        for (int at = 1; at < RUN; at++) total = merge(total, read_step(walker, first + at));
        total = last_lane(through_lanes(total, LANE_OFFSETS));
        shares[thread] = total;
        synchronize();
        for (int reach = 1; reach < u_sharers; reach *= 2) {
            if (sharer >= reach) total = merge(last_lane(shares[thread - reach * u_spacing]), total);
            synchronize();
            shares[thread] = total;
            synchronize();
        }
        State before = carried;
        if (sharer > 0) before = merge(carried, last_lane(shares[thread - u_spacing]));
        carried = merge(carried, last_lane(shares[thread + (u_sharers - 1 - sharer) * u_spacing]));
        synchronize();
        store_steps(walker, first, first + RUN, before, number < u_walks.x);
    }
}
#else
void kernel(int group, int thread) {
    int number = group * THREADS + thread;
    State carried;
    Walker walker = start_walk(number, carried);
    store_steps(walker, 0, u_walks.y, carried, number < u_walks.x);
}
#endif
