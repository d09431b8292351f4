// The rows from `u_done` on in their new order: the WIDTH `chosen` ones, then the others as they were.
// The outputs are where each row was, counted from `u_done`, and its entry of `origins`.

uniform int u_rows;
uniform int u_done;

void kernel(ivec2 position) {
    int first = texel_at(position) * LANES, matrix = first / u_rows;
    I place = first % u_rows - u_done + LANE_OFFSETS;
    I row = place - WIDTH, earlier = I(-1);
    for (int turn = 0; turn <= WIDTH && row != earlier; turn++) {  // step past the chosen ones
        earlier = row;
        row = place - WIDTH;
        for (int k = 0; k < u_zero + WIDTH; k++) row += I(le(chosen(I(matrix * WIDTH + k)), earlier));
    }
    row = select(lt(place, I(WIDTH)), chosen(matrix * WIDTH + clamp(place, 0, WIDTH - 1)), row);
    row = select(lt(place, I(0)), place, row);
    store0(position, row);
    store1(position, origins(matrix * u_rows + u_done + row));
}
