// A tile a fragment, with a render target for each of its texels.

void kernel(ivec2 position) {
    sum_tile(tile_at(texel_at(position)));
#if LANES == 4
    store0(position, sums[0].x);
    store1(position, sums[0].y);
    store2(position, sums[0].z);
    store3(position, sums[0].w);
#if ROW_BLOCKS > 1
    store4(position, sums[1].x);
    store5(position, sums[1].y);
    store6(position, sums[1].z);
    store7(position, sums[1].w);
#endif
#else
    store0(position, sums[0].x);
    store1(position, sums[1].x);
    store2(position, sums[2].x);
    store3(position, sums[3].x);
#if ROW_BLOCKS > 2
    store4(position, sums[4].x);
    store5(position, sums[5].x);
    store6(position, sums[6].x);
    store7(position, sums[7].x);
#endif
#endif
}
