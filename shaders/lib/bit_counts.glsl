// Counting the set bits of a word, since GLSL 3.30 has no bitCount.

// The number of set bits in each pair, each nibble and each byte of x.
U pair_counts(U x) { return x - ((x >> 1) & 0x55555555u); }
U nibble_counts(U pairs) { return (pairs & 0x33333333u) + ((pairs >> 2) & 0x33333333u); }
U byte_counts(U nibbles) { return (nibbles + (nibbles >> 4)) & 0x0f0f0f0fu; }

I set_bits(U x) { return I((byte_counts(nibble_counts(pair_counts(x))) * 0x01010101u) >> 24); }

// Moves `place` past a field of `width` bits, unless the wanted bit is among its `counts`.
void skip_field(inout U place, inout U skipped, U counts, uint width) {
    U count = (counts >> place) & ((1u << width) - 1u);
    B is_later = ge(skipped, count);
    place += select(is_later, U(width), U(0));
    skipped -= select(is_later, count, U(0));
}

// The place of the set bit of x that has `below` set bits under it.
I place_of_set_bit(U x, I below) {
    U pairs = pair_counts(x), nibbles = nibble_counts(pairs), bytes = byte_counts(nibbles);
    U place = U(0), skipped = U(below);
    skip_field(place, skipped, (bytes + (bytes >> 8)) & 0x00ff00ffu, 16u);
    skip_field(place, skipped, bytes, 8u);
    skip_field(place, skipped, nibbles, 4u);
    skip_field(place, skipped, pairs, 2u);
    skip_field(place, skipped, x, 1u);
    return I(place);
}
