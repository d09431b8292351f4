// Elements of any real dtype V as 32-bit words, and the order in which they sort.

#include "lib/index.glsl"

// An element's bits, and its place in its line before the sort. Only a wide dtype uses `low`.
struct Items { I high; I low; I index; };

// Two words that compare, `high` first, as the element sorts: the zeros are equal, and NaN is last.
struct Key { I high; U low; };

#if WIDE
#if FLOAT
Items items_of(V x, I index) { return Items(I(words_of(x).hi), I(words_of(x).lo), index); }
V value_of(Items x) { return double_from_words(U(x.low), U(x.high)); }
#else
Items items_of(V x, I index) { return Items(I(x.hi), I(x.lo), index); }
V value_of(Items x) { return V(U(x.low), U(x.high)); }
#endif

Key key_of(Items x) {
    I64 key = sort_key(value_of(x));
    return Key(I(key.hi), key.lo);
}
#elif FLOAT
Items items_of(V x, I index) { return Items(floatBitsToInt(x), I(0), index); }
V value_of(Items x) { return intBitsToFloat(x.high); }

Key key_of(Items x) {
    I size = x.high & 0x7fffffff, sign = x.high >> 31;
    return Key(select(gt(size, I(INF_BITS)), I(INF_BITS + 1), (size ^ sign) - sign), U(0));
}
#else
Items items_of(V x, I index) { return Items(I(x), I(0), index); }
V value_of(Items x) { return V(x.high); }
Key key_of(Items x) { return Key(UNSIGNED == 1 ? x.high ^ SIGN_BIT : x.high, U(0)); }
#endif

Key key_of_value(V x) { return key_of(items_of(x, I(0))); }

#if WIDE
B is_before(Key a, Key b) { return select(eq(a.high, b.high), lt(a.low, b.low), lt(a.high, b.high)); }
B is_tied(Key a, Key b) { return both(eq(a.high, b.high), eq(a.low, b.low)); }
#else
B is_before(Key a, Key b) { return lt(a.high, b.high); }
B is_tied(Key a, Key b) { return eq(a.high, b.high); }
#endif
