// Applies to `panel` the reflection that clears its column `u_turn` below the diagonal, and adds that
// reflection's vector to `vectors`. `sums` has that column's products with each, below the diagonal.

uniform int u_rows;
uniform int u_turn;

void kernel(ivec2 position) {
    int texel = texel_at(position), line = texel / WIDTH_TEXELS, across = texel % WIDTH_TEXELS;
    int matrix = line / u_rows, row = line % u_rows, top = matrix * u_rows + u_turn, own = u_turn / LANES;
    Real head = lane_of(panel(top * WIDTH_TEXELS + own), u_turn);
    Real tail = lane_of(sums(matrix * WIDTH_TEXELS + own), u_turn);
    Real end = reflected(head, tail);
    bool moves = reflects(tail) && row >= u_turn;
    Real entry = choose(row == u_turn, Real(1), ratio(lane_of(panel(line * WIDTH_TEXELS + own), u_turn), head - end));
    V along = panel(top * WIDTH_TEXELS + across) + quotients(sums(matrix * WIDTH_TEXELS + across), V(head - end));
    along *= ratio(end - head, end);
    I column = across * LANES + LANE_OFFSETS;
    V x = panel(texel);
    x = select(both(B(moves), gt(column, I(u_turn))), x - entry * along, x);
    V cleared = select(B(row == u_turn), select(B(moves), V(end), x), V(0));
    B is_own = both(B(row >= u_turn), eq(column, I(u_turn)));
    store0(position, select(is_own, cleared, x));
    store1(position, select(both(B(moves), is_own), V(entry), vectors(texel)));
}
