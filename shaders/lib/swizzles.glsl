// Four lanes picked from a kernel's packed values, whose type is SWIZZLED. Each `pick` is written
// as it would follow a value, such as `.yzw` or `[at]`.

#if BY_WORDS
#define swizzled(v, pick) SWIZZLED_FROM(U(SWIZZLED_WORDS(v).lo pick), U(SWIZZLED_WORDS(v).hi pick))
#define spliced(a, a_pick, b, b_pick) SWIZZLED_FROM(U(SWIZZLED_WORDS(a).lo a_pick, SWIZZLED_WORDS(b).lo b_pick), U(SWIZZLED_WORDS(a).hi a_pick, SWIZZLED_WORDS(b).hi b_pick))
#define word_from_each(a, b, c, d, pick) U(SWIZZLED_WORDS(a)pick, SWIZZLED_WORDS(b)pick, SWIZZLED_WORDS(c)pick, SWIZZLED_WORDS(d)pick)
#define from_each(a, b, c, d, pick) SWIZZLED_FROM(word_from_each(a, b, c, d, .lo pick), word_from_each(a, b, c, d, .hi pick))
#else
#define swizzled(v, pick) SWIZZLED((v)pick)
#define spliced(a, a_pick, b, b_pick) SWIZZLED((a)a_pick, (b)b_pick)
#define from_each(a, b, c, d, pick) SWIZZLED((a)pick, (b)pick, (c)pick, (d)pick)
#endif
