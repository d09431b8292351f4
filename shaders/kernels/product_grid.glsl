// Where each tile lies in the render targets.
//
// A software renderer shades 4 by 4 texels together, and gives each core a square of the target.
// So with DEALT, tiles fill whole blocks of 4 by 4, which are dealt out to the squares in turn.

#if DEALT
uniform ivec2 u_dealing;  // log2 of the squares across the target, and of the blocks across each

int tile_number(ivec2 position) {
    ivec2 block = position >> 2;
    int in_square = (block.y << u_dealing.y) + (block.x & ((1 << u_dealing.y) - 1));
    int dealt = (in_square << u_dealing.x) + (block.x >> u_dealing.y);
    return (dealt << 4) + ((position.y & 3) << 2) + (position.x & 3);
}

// The flat number of the texel that holds a tile.
int tile_texel(int number) {
    int dealt = number >> 4, in_square = dealt >> u_dealing.x;
    int square = dealt & ((1 << u_dealing.x) - 1);
    int x = (square << u_dealing.y) + (in_square & ((1 << u_dealing.y) - 1));
    int y = ((in_square >> u_dealing.y) << 2) + ((number >> 2) & 3);
    return (((y << (u_dealing.x + u_dealing.y)) + x) << 2) + (number & 3);
}
#else
int tile_number(ivec2 position) { return texel_at(position); }
int tile_texel(int number) { return number; }
#endif
