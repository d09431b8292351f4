// The fold of filter.glsl for the element of a given rank. It compares integer keys, which sort as
// the elements do, or backwards for a maximum. A weight of zero leaves a tap out.

#include "lib/order.glsl"

uniform ivec2 u_order;  // all ones if the keys sort backwards; the high word of NaN's key

#define Tap Key

#if DOUBLES
#define Key I64
#define HIGHEST I64(U(0xffffffffu), U(0x7fffffffu))
#define is_below(a, b) is_less(a, b)

I64 least(I64 a, I64 b) { return select(is_less(b, a), b, a); }
I64 most(I64 a, I64 b) { return select(is_less(b, a), a, b); }
I64 flipped(I64 key) { return I64(key.lo ^ uint(u_order.x), key.hi ^ uint(u_order.x)); }
I64 tap_from(D x) { return select(is_nan(x), I64(U(0), U(u_order.y)), flipped(float_rank(x))); }

D value_of(I64 key) {
    key = flipped(key);
    U sign = U(I(key.hi) >> 31);
    return double_from_words(key.lo ^ sign, key.hi ^ (sign >> 1));
}
#else
#define Key I
#define HIGHEST I(~SIGN_BIT)
#define is_below(a, b) lt(a, b)
#define least(a, b) min(a, b)
#define most(a, b) max(a, b)

#if FLOATS
I tap_from(T x) { return select(is_nan(x), I(u_order.y), float_rank(x) ^ u_order.x); }

T value_of(I key) {
    key ^= u_order.x;
    return intBitsToFloat(key ^ ((key >> 31) & ~SIGN_BIT));
}
#else
I tap_from(V x) { return I(x) ^ BIAS ^ u_order.x; }
V value_of(I key) { return wrap(V(key ^ BIAS ^ u_order.x), INTEGER_BITS); }
#endif
#endif

#if WEIGHTS
#define counted(tap, weight) select(is_zero(weight), HIGHEST, tap)
#else
#define counted(tap, weight) (tap)
#endif

#if SEARCHES
// Too many taps to keep: each visit to the window settles one bit of the answer, from the top.
uniform int u_rank;
uniform ivec2 u_bits;  // the first bit of this pass, and of the next
uniform int u_lowest;  // the high word of the lowest key

struct State { Key guess; I below; };

#if DOUBLES
#define LOWEST I64(U(0), U(u_lowest))
I64 with_bit(I64 key, int bit) { return as_signed(long_add(as_unsigned(key), long_shift_left(extended(U(1)), U(bit)))); }
#else
#define LOWEST I(u_lowest)
I with_bit(I key, int bit) { return I(U(key) + (1u << bit)); }
#endif

#if RESUMES
Key first_guess(int texel) { return earlier(texel); }
#else
Key first_guess(int texel) { return LOWEST; }
#endif

State with_tap(State state, Key tap, T weight) {
    return State(state.guess, state.below + I(is_below(counted(tap, weight), state.guess)));
}

#if PAUSES
Key result_of(Key found) { return found; }
#else
V result_of(Key found) { return value_of(found); }
#endif
#else
// The KEPT lowest keys so far, in order.
struct State { Key keys[KEPT]; };

State start() {
    State state;
    for (int at = 0; at < KEPT; at++) state.keys[at] = HIGHEST;
    return state;
}

State with_tap(State state, Key tap, T weight) {
    tap = counted(tap, weight);
    for (int at = KEPT - 1; at > 0; at--) state.keys[at] = most(state.keys[at - 1], least(state.keys[at], tap));
    state.keys[0] = least(state.keys[0], tap);
    return state;
}

V result_of(State state) { return value_of(state.keys[KEPT - 1]); }
#endif
