// A tile a fragment, with a render target for each of its texels.

void kernel(ivec2 position) {
    sum_tile(tile_at(texel_at(position)));
#define STORE(store, texel) store(position, texel);
    EACH_TARGET(STORE)
}
