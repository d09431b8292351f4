// Moves the lanes of packed values. This is included once for each type V.
// With BY_WORDS, a 64-bit value is split by WORDS_OF, moved as words, and joined by FROM_WORDS.

#if BY_WORDS
V shuffle(V texel, ivec4 index) {
    U64 words = WORDS_OF(texel);
    return FROM_WORDS(shuffle(words.lo, index), shuffle(words.hi, index));
}

V slide(V low, V high, int first) {
    U64 a = WORDS_OF(low), b = WORDS_OF(high);
    return FROM_WORDS(slide(a.lo, b.lo, first), slide(a.hi, b.hi, first));
}
#else
// The lanes of `texel` that the low two bits of `index` name.
V shuffle(V texel, ivec4 index) {
    bvec4 odd = notEqual(index & 1, ivec4(0));
    V low = select(odd, texel.yyyy, texel.xxxx), high = select(odd, texel.wwww, texel.zzzz);
    return select(notEqual(index & 2, ivec4(0)), high, low);
}

// Four lanes of two texels in a row, from the lane that the low two bits of `first` name.
V slide(V low, V high, int first) {
    bvec4 by_two = bvec4((first & 2) != 0);
    V near = select(by_two, V(low.zw, high.xy), low);
    V far = select(by_two, high.zzzz, high.xxxx);
    return select(bvec4((first & 1) != 0), V(near.yzw, far.x), near);
}
#endif
