// Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011).
// Element i of a draw has word i % 4 of the block whose counter is (i / 4, part, draw).

#include "lib/long.glsl"

struct Stream { uvec2 key; uvec2 draw; };

// The words of elements 2k and 2k + 1, in the lanes of either.
struct WordPair { U even; U odd; };

Stream stream_of(U key_low, U key_high, U draw_low, U draw_high) {
    return Stream(uvec2(first_lane(key_low), first_lane(key_high)), uvec2(first_lane(draw_low), first_lane(draw_high)));
}

B is_odd_element(I index) { return ne(index & 1, I(0)); }

U word_from(WordPair words, I index) { return select(is_odd_element(index), words.odd, words.even); }

uvec4 philox_round(uvec4 x, inout uvec2 key) {
    U64 first = word_product(U(x.x), U(0xd2511f53u)), second = word_product(U(x.z), U(0xcd9e8d57u));
    x = uvec4(first_lane(second.hi) ^ x.y ^ key.x, first_lane(second.lo),
              first_lane(first.hi) ^ x.w ^ key.y, first_lane(first.lo));
    key += uvec2(0x9e3779b9u, 0xbb67ae85u);
    return x;
}

uvec4 five_philox_rounds(uvec4 x, inout uvec2 key) {
    x = philox_round(x, key);
    x = philox_round(x, key);
    x = philox_round(x, key);
    x = philox_round(x, key);
    return philox_round(x, key);
}

uvec4 philox_block(Stream stream, uint block, uint part) {
    uvec2 key = stream.key;
    uvec4 x = five_philox_rounds(uvec4(block, part, stream.draw), key);
    return five_philox_rounds(x, key);
}

#if LANES == 4
// For the indices of one texel, in order.
WordPair texel_word_pairs(Stream stream, ivec4 index, uint part) {
    uvec4 words = philox_block(stream, uint(index.x) >> 2, part);
    return WordPair(words.xxzz, words.yyww);
}

// For any indices. Each distinct block is made once.
WordPair word_pairs(Stream stream, ivec4 index, uint part) {
    ivec4 blocks = ivec4(uvec4(index) >> 2);
    bvec4 is_later = notEqual(index & 2, ivec4(0));
    int block = max(max(blocks.x, blocks.y), max(blocks.z, blocks.w));
    WordPair pairs = WordPair(uvec4(0), uvec4(0));
    do {
        uvec4 words = philox_block(stream, uint(block), part);
        bvec4 has_it = equal(blocks, ivec4(block));
        pairs.even = select(has_it, select(is_later, words.zzzz, words.xxxx), pairs.even);
        pairs.odd = select(has_it, select(is_later, words.wwww, words.yyyy), pairs.odd);
        ivec4 waiting = blocks | ~((blocks - block) >> 31);
        block = max(max(waiting.x, waiting.y), max(waiting.z, waiting.w));
    } while (block >= 0);
    return pairs;
}
#else
WordPair word_pairs(Stream stream, int index, uint part) {
    uvec4 words = philox_block(stream, uint(index) >> 2, part);
    uvec2 pair = (index & 2) != 0 ? words.zw : words.xy;
    return WordPair(pair.x, pair.y);
}

WordPair texel_word_pairs(Stream stream, int index, uint part) { return word_pairs(stream, index, part); }
#endif
