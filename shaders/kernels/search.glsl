// Binary search in the sorted `table`.

uniform int u_first_step;  // the greatest power of two that is at most the longest `length`

// How many of the `length` elements from `first` on sort before `key`. Each step settles one bit.
I count_before(Key key, I first, I length, bool counts_equal) {
    I count = I(0);
    for (int stride = u_first_step; stride > 0; stride >>= 1) {
        I longer = count + min(I(stride), length - count);
        Key last = key_of_value(table(first + longer - 1));
        count = select(counts_equal ? invert(is_before(key, last)) : is_before(last, key), longer, count);
    }
    return count;
}
