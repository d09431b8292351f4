// Adds each value to its bin. The workgroups after the first u_parts add the base's own elements.
//
// Atomics on one address wait for each other. So a workgroup keeps the first words that it meets
// in shared memory, where a crowded bin is sure to be, and adds those to the texture at the end.

uniform int u_values;
uniform int u_parts;
uniform int u_part_texels;

#define SLOT_BITS 11
#define SLOTS (1 << SLOT_BITS)
#define FREE -1

shared int addresses[SLOTS];
shared int amounts[SLOTS];

// The slot that holds the word `at`, or FREE. Each workgroup hashes in its own way.
int slot_for(int at, int group) {
    int slot = int((uint(at ^ group) * 0x9e3779b1u) >> (32 - SLOT_BITS));
    int owner = atomicCompSwap(addresses[slot], FREE, at);
    if (owner != FREE && owner != at) {
        slot ^= 1;
        owner = atomicCompSwap(addresses[slot], FREE, at);
    }
    return owner == FREE || owner == at ? slot : FREE;
}

// Adds a signed number of three words, from the digit `at` up. Whoever overflows a digit carries.
void deposit(int at, ivec3 number, int group, bool may_keep) {
    for (; at < WORDS * u_bins && number != ivec3(0); at += u_bins) {
        int digit = number.x, old = 0;
        if (digit != 0) {
            int slot = may_keep ? slot_for(at, group) : FREE;
            if (slot == FREE) {
                old = add0(position_of(at), digit);
            } else {
                old = atomicAdd(amounts[slot], digit);
            }
        }
        int sum = old + digit;
        bool carries = (digit < 0) != (((old ^ sum) & (digit ^ sum)) < 0);
        number = ivec3(number.yz, number.z >> 31);
        number += carries ? ivec3(1, number.x == -1, number.xy == ivec2(-1)) : ivec3(0);
    }
}

#if FLOAT
void add_term(int bin, int high, int low, bool unsigns, int group) {
    int exponent = (high & 0x7fffffff) >> HIGH_FRACTION, fraction = high & ((1 << HIGH_FRACTION) - 1);
    int place = max(exponent - 1, 0), shift = place & 31;
    uint top = uint(fraction | (min(exponent, 1) << HIGH_FRACTION));
    uvec3 size = WIDE == 1 ? uvec3(low, top, 0) : uvec3(top, 0, 0);
    ivec3 number = ivec3((size << shift) | ((uvec3(0, size.xy) >> 1) >> (31 - shift)));
    number = high < 0 ? ~number + ivec3(1, number.x == 0, number.xy == ivec2(0)) : number;
    int word = FIRST_DIGIT + (place >> 5);
    if ((high & HIGH_INFINITY) == HIGH_INFINITY) {
        bool is_number = (fraction | low) == 0;
        number = ivec3(high >= 0 || !is_number, high < 0 || !is_number, 0);
        word = RISING;
    }
    deposit(word * u_bins + bin, number, group, true);
    if (unsigns) {
        deposit(UNSIGNING * u_bins + bin, ivec3(1, 0, 0), group, true);
    }
}
#else
void add_term(int bin, int high, int low, bool unsigns, int group) {
    deposit(bin, WIDE == 1 ? ivec3(low, high, 0) : ivec3(high, 0, 0), group, true);
}
#endif

#if VECTOR
I bins_of(int texel) { return positions(texel); }
#else
uniform int u_length;  // of the base's axis
uniform ivec4 u_positions;  // as `divided` takes it
uniform ivec4 u_inner;

I bins_of(int texel) {
    I element = texel * LANES + LANE_OFFSETS, row = divided(element, u_inner), line = divided(row, u_positions);
    return (line * u_length + positions(row - line * u_positions.x) - row) * u_inner.x + element;
}
#endif

void kernel(int group, int thread) {
    for (int slot = thread; slot < SLOTS; slot += THREADS) {
        addresses[slot] = FREE;
        amounts[slot] = 0;
    }
    synchronize();
    bool adds_base = group >= u_parts;
    int start = (adds_base ? group - u_parts : group) * u_part_texels, size = adds_base ? u_bins : u_values;
    for (int texel = start + thread; texel < start + u_part_texels && texel * LANES < size; texel += THREADS) {
        I bins = clamp(adds_base ? texel * LANES + LANE_OFFSETS : bins_of(texel), 0, u_bins - 1);
        Items old = Items(I(0), I(0), I(0));
        if (FLOAT == 1 || adds_base) {
            old = items_of(base(bins), I(0));
        }
        Items terms = adds_base ? old : items_of(x(texel), I(0));
        I unsigns = I(both(is_negative_zero(old), invert(is_negative_zero(terms))));
        for (int lane = min(size - texel * LANES, LANES); lane > 0; lane--) {
            add_term(first_lane(bins), first_lane(terms.high), first_lane(terms.low), first_lane(unsigns) != 0, group);
            bins = shift_lanes(bins, 0);
            unsigns = shift_lanes(unsigns, 0);
            terms = Items(shift_lanes(terms.high, 0), shift_lanes(terms.low, 0), terms.index);
        }
    }
    synchronize();
    for (int slot = thread; slot < SLOTS; slot += THREADS) {
        deposit(addresses[slot], ivec3(amounts[slot], ivec2(amounts[slot] >> 31)), group, false);
    }
}
