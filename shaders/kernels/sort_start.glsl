// Makes the first runs, of TEXELS texels each. Every invocation reads its whole run, ranks each
// element by counting those that go before it, and keeps the ones whose ranks are its own.

struct Group { Items items; Key key; };

// Past the line's end the keys are the greatest, so a stable sort leaves them last.
Group group_at(Destination to, int number) {
    int first = (to.run * TEXELS + number) * LANES;
    int element = to.line * u_length + first;
    I along = first + LANE_OFFSETS;
    Items items = items_of(x(ALIGNED == 1 ? element / LANES : element), along);
    Key key = ranked(items);
    B inside = lt(along, I(u_length));
    return Group(items, Key(select(inside, key.high, I(0x7fffffff)), select(inside, key.low, U(0xffffffffu))));
}

#if LANES == 4
Items with_ranked(Items kept, I wanted, Items x, I ranks) {
    kept = choose(eq(ranks.xxxx, wanted), ITEM_LANES(x, xxxx), kept);
    kept = choose(eq(ranks.yyyy, wanted), ITEM_LANES(x, yyyy), kept);
    kept = choose(eq(ranks.zzzz, wanted), ITEM_LANES(x, zzzz), kept);
    return choose(eq(ranks.wwww, wanted), ITEM_LANES(x, wwww), kept);
}
#else
Items with_ranked(Items kept, I wanted, Items x, I ranks) { return choose(ranks == wanted, x, kept); }
#endif

void kernel(ivec2 position) {
    Destination to = destination_of(texel_at(position));
    I wanted = to.texel * LANES + LANE_OFFSETS;
    Group a = group_at(to, 0);
    Items kept = a.items;
    I a_ranks = own_ranks(a.key);
#if TEXELS > 1
    Group b = group_at(to, 1);
    I b_ranks = own_ranks(b.key) + behind(b.key, a.key);
    a_ranks += passed_by(a.key, b.key);
#if TEXELS > 2
    Group c = group_at(to, 2), d = group_at(to, 3);
    a_ranks += passed_by(a.key, c.key) + passed_by(a.key, d.key);
    b_ranks += passed_by(b.key, c.key) + passed_by(b.key, d.key);
    I c_ranks = behind(c.key, a.key) + behind(c.key, b.key) + own_ranks(c.key) + passed_by(c.key, d.key);
    I d_ranks = behind(d.key, a.key) + behind(d.key, b.key) + behind(d.key, c.key) + own_ranks(d.key);
    kept = with_ranked(with_ranked(kept, wanted, c.items, c_ranks), wanted, d.items, d_ranks);
#endif
    kept = with_ranked(kept, wanted, b.items, b_ranks);
#endif
    store_items(position, with_ranked(kept, wanted, a.items, a_ranks));
}
