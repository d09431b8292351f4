// Moving the lanes of a packed value of type V, for a reduction along rows.

#if PAIR
V swap_neighbours(V x) { return V(x.FIRST.yxwz, x.SECOND.yxwz); }
V swap_pairs(V x) { return V(x.FIRST.zwxy, x.SECOND.zwxy); }
V spread_lane(V x, int lane) { return V(PART(x.FIRST[lane]), PART(x.SECOND[lane])); }
#else
V swap_neighbours(V x) { return x.yxwz; }
V swap_pairs(V x) { return x.zwxy; }
V spread_lane(V x, int lane) { return V(x[lane]); }
#endif
