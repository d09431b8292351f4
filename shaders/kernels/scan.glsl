// Computes running totals. Each element starts from the total of the earlier parts, which `carry`
// holds, and adds the elements of its own part up to itself.

uniform ivec4 u_by_chunk;  // u_chunk, as `divided` takes it

void kernel(ivec2 position) {
    I index = results_in(texel_at(position));
    I row = divided(index, u_inner);
    I line = divided(row, u_length);
    I along = row - line * u_length.x;
    I part = divided(along, u_by_chunk);
    I within = along - part * u_chunk;
    I before = index + (line * u_parts.x + max(part - 1, 0) - row) * u_inner.x;
    State carried = element(CARRY_WIDENED(carry(PLACE(before))), carry_extra(PLACE(before)));
    State total = pick(gt(part, I(0)), carried, neutral());
    for (int at = 0; at < u_chunk; at++) {
        I earlier = index - max(within - at, 0) * u_inner.x;
        State next = element(WIDENED(x(PLACE(earlier))), x_extra(PLACE(earlier)));
        total = merge(total, pick(le(I(at), within), next, neutral()));
    }
    store0(position, finished(total));
#if STORES_EXTRA
    store1(position, total.extra);
#endif
}
