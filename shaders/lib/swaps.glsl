// Moves the lanes of a packed value of type V, for a reduction along rows. A wide value moves as
// its FIRST and SECOND parts do, and JOIN puts them together again.

#if PAIR
V swap_neighbours(V x) { return JOIN(swap_neighbours(FIRST), swap_neighbours(SECOND)); }
V swap_pairs(V x) { return JOIN(swap_pairs(FIRST), swap_pairs(SECOND)); }
V spread_lane(V x, int lane) { return JOIN(spread_lane(FIRST, lane), spread_lane(SECOND, lane)); }
#else
V swap_neighbours(V x) { return x.yxwz; }
V swap_pairs(V x) { return x.zwxy; }
V spread_lane(V x, int lane) { return V(x[lane]); }
#endif
