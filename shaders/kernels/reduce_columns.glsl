// Each lane totals a part of its own, whose elements lie `inner` apart.

// Totals one in every `threads` elements of each of the parts whose totals go to `texel`.
State share_of(int texel, int thread, int threads) {
    I result = results_in(texel);
    I part = divided(result, u_inner);
    I line = divided(part, u_parts);
    I along = (part - line * u_parts.x) * u_chunk;
    I first = (line * u_length.x + along - part) * u_inner.x + result;
    I count = min(I(u_chunk), u_length.x - along);
    State total = neutral();
    for (int at = thread; at < u_chunk; at += threads) {
        I index = first + at * u_inner.x;
        total = merge(total, pick(lt(I(at), count), load(PLACE(index)), neutral()));
    }
    return total;
}
