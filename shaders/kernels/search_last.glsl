// Gives `answer` at the last place in `table` that equals each element of `sought`, or else -1.
// Without HAS_ANSWERS, it gives whether there is such a place.

uniform int u_length;

void kernel(ivec2 position) {
    V value = sought(texel_at(position));
    Key key = key_of_value(value);
    I last = max(count_before(key, I(0), I(u_length), true) - 1, 0);
    B found = is_tied(key, key_of_value(table(last)));
#if FLOAT
    found = both(found, invert(is_nan(value)));
#endif
#if HAS_ANSWERS
    store0(position, select(found, answer(last), I(-1)));
#else
    store0(position, found);
#endif
}
