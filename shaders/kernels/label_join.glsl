// Joins the trees of neighbours. The output has, for each of `roots`, how far before it its new
// parent lies. A parent only ever moves earlier, so in any order a region's root is its first element.
// The texel after the last is set if an invocation ran out of steps.

uniform int u_size;

// Rem's method: offer the later element the earlier as its parent, and go on with the one that it had.
bool join(int a, int b, inout int steps) {
    while (a != b && steps > 0) {
        int later = max(a, b);
        b = min(a, b);
        int distance = raise0(position_of(later), later - b);
        a = distance == 0 ? b : later - distance;
        steps--;
    }
    return a == b;
}

void kernel(int group, int thread) {
    I index = min((group * THREADS + thread) * LANES + LANE_OFFSETS, u_size - 1);
    I edges = edges_at(index), own = roots(index);
    int steps = STEPS, joined = 0;
    for (int link = 0; link < LINKS; link++) {
        I other = roots(neighbour(index, edges, link));
        other = select(lt(min(own, other), I(0)), own, other);
        if (all_lanes(eq(own, other))) {
            joined += LANES;
            continue;
        }
        I mine = own;
        for (int lane = 0; lane < LANES; lane++) {
            joined += int(join(first_lane(mine), first_lane(other), steps));
            mine = shift_lanes(mine, 0);
            other = shift_lanes(other, 0);
        }
    }
    if (joined < LINKS * LANES) {  // also if the driver ended a loop
        raise0(position_of(u_size), 1);
    }
}
