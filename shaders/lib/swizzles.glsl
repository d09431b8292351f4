// Four lanes picked from a kernel's packed values, whose type is SWIZZLED. Each `pick` is written
// as it would follow a value, such as `.yzw` or `[at]`.

#if BY_WORDS
#define swizzled(v, pick) double_from_words(U(words_of(v).lo pick), U(words_of(v).hi pick))
#define spliced(a, a_pick, b, b_pick) double_from_words(U(words_of(a).lo a_pick, words_of(b).lo b_pick), U(words_of(a).hi a_pick, words_of(b).hi b_pick))
#define word_from_each(a, b, c, d, pick) U(words_of(a)pick, words_of(b)pick, words_of(c)pick, words_of(d)pick)
#define from_each(a, b, c, d, pick) double_from_words(word_from_each(a, b, c, d, .lo pick), word_from_each(a, b, c, d, .hi pick))
#else
#define swizzled(v, pick) SWIZZLED((v)pick)
#define spliced(a, a_pick, b, b_pick) SWIZZLED((a)a_pick, (b)b_pick)
#define from_each(a, b, c, d, pick) SWIZZLED((a)pick, (b)pick, (c)pick, (d)pick)
#endif
