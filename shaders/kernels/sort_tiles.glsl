// Sorts pieces of lines. A tile is one piece of a long line, or holds several short lines.
// Each thread ranks its own ITEMS by counting, and then runs are merged until they fill a piece.
// They stop growing at 2^u_longest_shift, and from then on each level has half as much to do.

uniform int u_length;
uniform int u_stride;  // between the input's lines
uniform int u_lines;
uniform ivec4 u_pieces;  // in a line, as `divided` takes it
uniform int u_piece_shift;
uniform int u_longest_shift;
uniform int u_run_texels;  // that the output keeps of each piece

// What fills a piece past the line's end. Nothing sorts after it, so a stable sort leaves it last.
Items filling() {
#if FLOAT
    int infinity = WIDE == 1 ? 0x7ff00000 : INF_BITS;
    return Items(I(u_flip == 0 ? infinity | 0x00480000 : infinity | SIGN_BIT), I(0), I(0));
#else
    return Items(I(0x7fffffff ^ u_flip ^ (UNSIGNED == 1 ? SIGN_BIT : 0)), I(~u_flip), I(0));
#endif
}

Items items_at(int line, int first) {
    int element = line * u_stride + first;
    I along = first + LANE_OFFSETS;
#if READS_INDICES
    Items items = items_of(x(element / LANES), x_index(element / LANES));
#else
    Items items = items_of(x(ALIGNED == 1 ? element / LANES : element), along);
#endif
    return choose(lt(along, I(u_length)), items, filling());
}

void sort_own_items(int group, int thread) {
    int own = thread * ITEMS;
    int line = min(group * (TILE >> u_piece_shift) + (own >> u_piece_shift), u_lines * u_pieces.x - 1);
    int first = (take_remainder(line, u_pieces) << u_piece_shift) + (own & ((1 << u_piece_shift) - 1));
    Items items[THREAD_TEXELS];
    Key keys[THREAD_TEXELS];
    I ranks[THREAD_TEXELS];
    for (int at = 0; at < THREAD_TEXELS; at++) {
        items[at] = items_at(line, first + at * LANES);
        keys[at] = ranked(items[at]);
        ranks[at] = own + own_ranks(keys[at]);
    }
    for (int later = 1; later < THREAD_TEXELS; later++) {
        for (int at = 0; at < THREAD_TEXELS; at++) {  // a fixed count, so that it is unrolled
            if (at < later) {
                ranks[at] += passed_by(keys[at], keys[later]);
                ranks[later] += behind(keys[later], keys[at]);
            }
        }
    }
    for (int at = 0; at < THREAD_TEXELS; at++) {
        put_lanes(ranks[at], items[at]);
    }
}

void kernel(int group, int thread) {
    sort_own_items(group, thread);
    synchronize();
    int shift = findLSB(ITEMS);  // of a run's length
    for (int level = shift + 1; level <= u_piece_shift; level++) {
        int run = 1 << shift;
        shift = min(level, u_longest_shift);
        int pair = (thread * ITEMS) >> shift, length = pair < (TILE >> level) ? run : 0;
        merge_runs(thread, 2 * pair * run, length, (2 * pair + 1) * run, length, (thread * ITEMS) & ((1 << shift) - 1));
    }
    for (int first = thread * LANES; first < (TILE >> u_piece_shift << shift); first += THREADS * LANES) {
        int line = group * (TILE >> u_piece_shift) + (first >> shift), within = (first & ((1 << shift) - 1)) / LANES;
        int texel = take_remainder(line, u_pieces) * u_run_texels + within;
        if (line < u_lines && within < u_run_texels && texel < u_line_texels) {
            store_items(position_of(line * u_line_texels + texel), texel_in_tile(first));
        }
    }
}
