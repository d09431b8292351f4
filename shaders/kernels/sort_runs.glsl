// What the passes of a merge sort share. Each line starts at a texel, and holds sorted runs of
// one length, a power of two. Only its last run may be shorter.

uniform ivec4 u_line_texels;  // of the output, as `divided` takes it
uniform int u_run_shift;  // log2 of the texels in a run of the output
uniform int u_last_texel;  // of the output
uniform int u_length;  // of an input line, in elements
uniform int u_flip;  // all ones for a descending sort

struct Destination { int line; int run; int texel; };  // the texel counts from the run's start

Destination destination_of(int texel) {
    int line = min(texel, u_last_texel);
    int along = take_remainder(line, u_line_texels);
    return Destination(line, along >> u_run_shift, along & ((1 << u_run_shift) - 1));
}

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
