// Ranks, moves and stores the elements of a sort. Every form of the sort uses it.

#include "kernels/sort_keys.glsl"

uniform int u_flip;  // all ones for a descending sort

Key ranked(Items x) {
    Key key = key_of(x);
    return Key(key.high ^ u_flip, key.low ^ uint(u_flip));
}

Items choose(B condition, Items a, Items b) {
    return Items(select(condition, a.high, b.high), select(condition, a.low, b.low),
                 select(condition, a.index, b.index));
}

// `lanes` is a swizzle.
#define KEY_LANES(key, lanes) Key(key.high.lanes, key.low.lanes)
#define ITEM_LANES(x, lanes) Items(x.high.lanes, x.low.lanes, x.index.lanes)

void store_items(ivec2 position, Items x) {
#if STORES_VALUES
    store0(position, value_of(x));
#if STORES_INDICES
    store1(position, x.index);
#endif
#else
    store0(position, x.index);
#endif
}

#if LANES == 4
Items shuffled(Items x, I lanes) {
    return Items(shuffle(x.high, lanes), shuffle(x.low, lanes), shuffle(x.index, lanes));
}

// For each lane of `a`, how many lanes of `b` go before it, if `b` comes later in the line.
I passed_by(Key a, Key b) {
    return I(is_before(KEY_LANES(b, xxxx), a)) + I(is_before(KEY_LANES(b, yyyy), a))
         + I(is_before(KEY_LANES(b, zzzz), a)) + I(is_before(KEY_LANES(b, wwww), a));
}

// The same if `b` comes earlier, so that it wins ties.
I behind(Key a, Key b) {
    return 4 - I(is_before(a, KEY_LANES(b, xxxx))) - I(is_before(a, KEY_LANES(b, yyyy)))
             - I(is_before(a, KEY_LANES(b, zzzz))) - I(is_before(a, KEY_LANES(b, wwww)));
}

I own_ranks(Key a) {
    ivec3 by_one = ivec3(is_before(KEY_LANES(a, yzww), a).xyz);
    ivec2 by_two = ivec2(is_before(KEY_LANES(a, zwww), a).xy);
    int by_three = int(is_before(KEY_LANES(a, wwww), a).x);
    return LANE_OFFSETS + I(by_one, 0) - I(0, by_one) + I(by_two, -by_two) + I(by_three, 0, 0, -by_three);
}
#else
Items shuffled(Items x, I lanes) { return x; }
I passed_by(Key a, Key b) { return I(is_before(b, a)); }
I behind(Key a, Key b) { return 1 - I(is_before(a, b)); }
I own_ranks(Key a) { return 0; }
#endif

// For threads that compare one element at a time: the first lane's key, as (high, low).
ivec2 first_key(Items x) {
    Key key = ranked(x);
    return ivec2(first_lane(key.high), first_lane(key.low));
}

bool precedes(ivec2 a, ivec2 b) { return first_lane(is_before(Key(I(a.x), U(a.y)), Key(I(b.x), U(b.y)))); }
