// Merges each pair of runs, `a` and `b`. A shader cannot choose where it writes, so each invocation
// searches for how many of the elements before its texel come from `a` (the merge path), and merges
// the next few. Ties go to `a`, which keeps the sort stable.
//
// Long runs take two passes. With FINDS_SPLITS it only searches, for every SPACING-th texel. With
// READS_SPLITS it starts from those answers, and so has at most SPACING texels to search.

uniform int u_input_line_texels;
uniform int u_input_run_texels;

Items items_at(int texel) { return items_of(x(texel), x_index(texel)); }

// Whether each lane of `a` goes before that of `b`. An element that its run lacks goes last.
B leads(Key a, B has_a, Key b, B has_b) { return both(has_a, invert(both(has_b, is_before(b, a)))); }

#if LANES == 4
Items slid(Items low, Items high, int first) {
    return Items(slide(low.high, high.high, first), slide(low.low, high.low, first),
                 slide(low.index, high.index, first));
}

// The first four of the merge of the elements in `a` and `b`, of whose runs so many are left.
Items merged(Items a, int a_left, Items b, int b_left) {
    Key a_key = ranked(a), b_key = ranked(b);
    B has_a = lt(LANE_OFFSETS, I(a_left));
    // How many of the first one, two, three and four results come from `a`.
    I taken = I(leads(a_key, has_a, KEY_LANES(b_key, xxxx), B(b_left > 0)));
    taken.yzw += I(leads(a_key, has_a, KEY_LANES(b_key, yyyy), B(b_left > 1))).xyz;
    taken.zw += I(leads(a_key, has_a, KEY_LANES(b_key, zzzz), B(b_left > 2))).xy;
    taken.w += I(leads(a_key, has_a, KEY_LANES(b_key, wwww), B(b_left > 3))).x;
    I before = I(0, taken.xyz);
    return choose(gt(taken, before), shuffled(a, before), shuffled(b, LANE_OFFSETS - before));
}

bool last_is_after_first(Key a, Key b) { return is_before(b, KEY_LANES(a, wwww)).x; }
#else
bool last_is_after_first(Key a, Key b) { return is_before(b, a); }
#endif

void kernel(ivec2 position) {
    int texel = texel_at(position);
    Destination to = destination_of(FINDS_SPLITS == 1 ? min(texel, u_last_texel / SPACING) * SPACING : texel);
    int start = 2 * to.run * u_input_run_texels, run = u_input_run_texels * LANES;
    int a_length = min(u_length - start * LANES, run), b_length = min(u_length - start * LANES - a_length, run);
    int a_start = to.line * u_input_line_texels + start, b_start = a_start + u_input_run_texels;

    // `low` ends as the number of whole texels of `a` that go before this one.
    int low = max(to.texel - int(uint(b_length + LANES - 1) / uint(LANES)), 0);
    int high = min(to.texel, int(uint(a_length) / uint(LANES)));
#if READS_SPLITS
    int past_split = texel & (SPACING - 1), split = first_lane(splits(texel / SPACING));
    if (past_split <= to.texel && texel <= u_last_texel) {
        low = max(low, split);
        high = min(high, split + past_split);
    }
#endif
    while (low < high) {
        int middle = (low + high + 1) >> 1;
        Key a = ranked(items_at(a_start + middle - 1)), b = ranked(items_at(b_start + to.texel - middle));
        bool too_many = last_is_after_first(a, b);
        low = too_many ? low : middle;
        high = too_many ? middle - 1 : high;
    }
#if FINDS_SPLITS
    store0(position, I(low));
#else
    int b_texel = to.texel - low;
    int a_left = a_length - low * LANES, b_left = b_length - b_texel * LANES;
    Items a = items_at(a_start + low), b = items_at(b_start + b_texel);
#if LANES == 4
    // Up to three more elements of `a` go before it, in place of the last ones of `b`.
    Items earlier = items_at(b_start + b_texel - 1);
    Key backwards = ranked(ITEM_LANES(earlier, wzyx));
    I swapped = I(leads(ranked(a), lt(LANE_OFFSETS, I(a_left)), backwards, gt(b_left + LANE_OFFSETS, I(-1))));
    int more = b_texel > 0 ? swapped.x + swapped.y + swapped.z : 0;
    a = slid(a, items_at(a_start + low + 1), more);
    b = slid(choose(B(more > 0), earlier, b), b, -more);
    store_items(position, merged(a, a_left - more, b, b_left + more));
#else
    store_items(position, choose(leads(ranked(a), a_left > 0, ranked(b), b_left > 0), a, b));
#endif
#endif
}
