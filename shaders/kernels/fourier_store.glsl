// Stores result q of a butterfly whose result 0 starts at the element `place`.

void store_result(int place, int q, Z z) {
    store_scaled(position_of(int(uint(place + q * u_done.x * u_run.x) / uint(LANES))), z);
}
