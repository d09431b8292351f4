// Turns each bin's exact total into its dtype: an integer wraps, and a float is rounded to nearest.

#include "lib/long.glsl"

int tally_at(int at) { return first_lane(tallies(at)); }

I word_of(int texel, int word) { return lanes_from(tally_at, word * u_bins + texel * LANES); }

#if FLOAT
// Hides the count, or AMD's compiler would unroll the loops, and spill registers.
#define END (WORDS | u_zero)
#define PRECISION (WIDE == 1 ? 53 : 24)

// The highest digit that is not zero outweighs all below it.
B is_total_negative(int texel) {
    I top = I(0);
    for (int word = FIRST_DIGIT; word < END; word++) {
        I digit = word_of(texel, word);
        top = select(ne(digit, I(0)), digit, top);
    }
    return lt(top, I(0));
}

// A magnitude's highest 64 bits, from its leading one, and its width in bits. The last of the 64
// is also set if any below them is.
struct Leading { U64 bits; I width; };

Leading leading_bits(int texel, B is_negative) {
    U last = U(0), before_last = U(0), rest = U(0);
    U top = U(0), second = U(0), third = U(0), sticky = U(0);
    I place = I(0);
    B borrows = B(false);
    for (int word = FIRST_DIGIT; word < END; word++) {
        I digit = word_of(texel, word);
        U size = U(select(is_negative, -digit, digit)) - U(borrows);
        borrows = select(eq(digit, I(0)), borrows, select(is_negative, gt(digit, I(0)), lt(digit, I(0))));
        B leads = ne(size, U(0));
        top = select(leads, size, top);
        second = select(leads, last, second);
        third = select(leads, before_last, third);
        sticky = select(leads, rest, sticky);
        place = select(leads, I(word - FIRST_DIGIT), place);
        rest |= before_last;
        before_last = last;
        last = size;
    }
    I length = bit_length(top);
    U shift = U(32 - max(length, 1));
    U low = long_shift_left(U64(third, second), shift).hi | U(ne(sticky | (third << shift), U(0)));
    return Leading(U64(low, long_shift_left(U64(second, top), shift).hi), 32 * place + length);
}

// The bits of the nearest float. Rounding up may carry into the exponent, and on to infinity.
U64 rounded(Leading size) {
    I kept = clamp(size.width, 1, PRECISION);
    U64 significand = long_shift_right(size.bits, U(64 - kept)), dropped = long_shift_left(size.bits, U(kept));
    dropped.lo |= significand.lo & 1u;  // a tie goes to the even one
    U64 exponent = long_shift_left(extended(max(size.width - PRECISION, 0)), U(PRECISION - 1));
    U64 bits = long_add(long_add(exponent, significand), extended(is_less(U64(U(0), U(0x80000000u)), dropped)));
    U64 infinity = long_shift_left(extended(I(HIGH_INFINITY)), U(32 * WIDE));
    return select(is_less(bits, infinity), bits, infinity);
}

void kernel(ivec2 position) {
    int texel = texel_at(position);
    V old = base(texel);
    B is_negative = is_total_negative(texel);
    U64 size = rounded(leading_bits(texel, is_negative));
    B rises = ne(word_of(texel, RISING), I(0)), falls = ne(word_of(texel, FALLING), I(0));
    B is_special = either(rises, falls);
    I high = select(is_special, I(HIGH_INFINITY), I(WIDE == 1 ? size.hi : size.lo));
    high |= select(select(is_special, falls, is_negative), I(SIGN_BIT), I(0));
    high = select(both(rises, falls), I(HIGH_INFINITY | (1 << (HIGH_FRACTION - 1))), high);
    V total = value_of(Items(high, select(is_special, I(0), I(size.lo)), I(0)));
    B stays_zero = both(is_negative_zero(items_of(old, I(0))), eq(word_of(texel, UNSIGNING), I(0)));
    store0(position, select(either(is_nan(old), stays_zero), old, total));
}
#elif WIDE
void kernel(ivec2 position) {
    I low = word_of(texel_at(position), 0);
    store0(position, value_of(Items(word_of(texel_at(position), 1) + (low >> 31), low, I(0))));
}
#else
void kernel(ivec2 position) { store0(position, wrap(V(word_of(texel_at(position), 0)), BITS)); }
#endif
