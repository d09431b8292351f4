// Totals of segments: the stretches of `x`, an (outer, length, inner) array, whose sorted `keys`
// are equal. One element of `x` stands for 2^u_key_shift keys, and belongs to the last of them.
//
// The result is (outer, parts, inner). Each of its elements totals the segment that ends at `ends`,
// back to the start of its chunk. If the segment began earlier, `carry` has the rest.

uniform int u_key_shift;
uniform int u_last_key;
uniform int u_carries;  // not 0: `carry` holds the running totals of the chunks

I key_at(I along) { return keys(min(((along + 1) << u_key_shift) - 1, u_last_key)); }

void kernel(ivec2 position) {
    int texel = texel_at(position);
    I index = results_in(texel);
    I row = divided(index, u_inner), column = index - row * u_inner.x;
    I line = divided(row, u_parts), part = row - line * u_parts.x;
#if HAS_BASE
    I end = ends(part);
#else
    I end = min((part + 1) * u_chunk, u_length.x) - 1;
#endif
    B is_written = ge(end, I(0));
    end = max(end, 0);
    I key = key_at(end), chunk = end / CHUNK, at = end;
    I place = (line * u_length.x + end) * u_inner.x + column;
    State total = element(x(place), x_extra(place));
    B goes_on = is_written;
    // The loop ends within a chunk. With that bound, AMD's compiler would unroll it and spill.
    for (int steps = 0; steps < u_length.x; steps++) {
        at--;
        goes_on = both(goes_on, both(ge(at, I(0)), eq(key_at(max(at, 0)), key)));
        B is_inside = both(goes_on, ge(at, chunk * CHUNK));
        if (!any_lane(is_inside)) {
            break;
        }
        place -= u_inner.x;
        total = pick(is_inside, merge(element(x(place), x_extra(place)), total), total);
    }
    I before = (line * ((u_length.x + CHUNK - 1) / CHUNK) + chunk - 1) * u_inner.x + column;
    B is_carried = both(gt(chunk * u_carries, I(0)), eq(key_at(max(chunk * CHUNK - 1, 0)), key));
    total = pick(is_carried, merge(element(carry(before), carry_extra(before)), total), total);
#if HAS_BASE
    V old = base(texel);
    store0(position, select(is_written, finished(merge(element(old, I(0)), total)), old));
#else
    store0(position, finished(total));
#if STORES_EXTRA
    store1(position, total.extra);
#endif
#endif
}
