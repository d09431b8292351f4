// Finds where each element of `sought` belongs in `table`.

uniform int u_length;
uniform int u_counts_equal;

void kernel(ivec2 position) {
    Key key = key_of_value(sought(texel_at(position)));
    store0(position, count_before(key, I(0), I(u_length), u_counts_equal != 0));
}
