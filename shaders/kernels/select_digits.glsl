// Rounds of a radix selection. Each counts one digit of the keys that start as a wanted key does,
// and the counts tell that key's next digit.
//
// A workgroup takes a short line through all the rounds. A long line has a pass for each, whose
// workgroups add their counts to the line's record: a row of tallies for each place, and then each
// place's state. The next pass RESUMES from that record, and the one that IS_LAST stores the values.

#include "kernels/sort_keys.glsl"
#include "kernels/select_places.glsl"
#include "kernels/running_counts.glsl"

uniform int u_length;
uniform int u_part;  // elements
uniform ivec4 u_parts;  // in a line, as `divided` takes it
uniform int u_first_round;
uniform int u_end_round;
uniform int u_word_rounds;
uniform int u_bits;  // of a digit

#define MAX_PLACES 16
#define CHUNK 16

shared int tallies[TALLIES];
// For each place, the two words of its key so far, and its rank among the keys that start so.
shared int states[3 * MAX_PLACES];

int known_high(int place) { return states[3 * min(place, MAX_PLACES - 1)]; }
int known_low(int place) { return states[3 * min(place, MAX_PLACES - 1) + 1]; }

// Places whose keys agree so far share the first one's row.
bool has_own_row(int place) {
    int last = max(place - 1, 0);
    return place == 0 || known_high(place) != known_high(last) || known_low(place) != known_low(last);
}

// Turns a negative float's bits round, so that they rise with its value. It is its own inverse.
Items folded(Items x) {
    I flip = FLOAT == 1 ? x.high >> 31 : I(0);
    return Items(x.high ^ (flip & 0x7fffffff), x.low ^ flip, x.index);
}

#define KEY_BIAS (UNSIGNED == 1 ? 0 : SIGN_BIT)

// Unsigned words in the order of the sort. Unlike its keys they keep a zero's sign.
Items digits_of(V value) {
    Items x = items_of(value, I(0));
#if FLOAT
    x.high = select(is_nan(value), I(WIDE == 1 ? 0x7ff80000 : 0x7fc00000), x.high);
    x.low = select(is_nan(value), I(0), x.low);
#endif
    x = folded(x);
    return Items(x.high ^ KEY_BIAS, WIDE == 1 ? x.low : I(0), x.index);
}

// A word's last digit may overlap the one before.
int digit_shift(int round) { return max(32 - (round % u_word_rounds + 1) * u_bits, 0); }

void tally(int at, bool matches) {
    if (matches) {
        atomicAdd(tallies[at], 1);
    }
}

#if READS
void count(int line, int part, int thread, int round) {
    bool in_low = round >= u_word_rounds;
    int known = ~int(0xffffffffu >> (round % u_word_rounds * u_bits)), shift = digit_shift(round);
    int high_mask = in_low ? -1 : known, low_mask = in_low ? known : 0;
    int end = min((part + 1) * u_part, u_length);
    for (int first = part * u_part + thread * LANES; first < end; first += THREADS * LANES) {
        int element = line * u_length + first;
        Items key = digits_of(x(ALIGNED == 1 ? element / LANES : element));
        I row = I(-1);
        for (int place = u_place_count - 1; place >= 0; place--) {
            I differs = ((key.high ^ known_high(place)) & high_mask) | ((key.low ^ known_low(place)) & low_mask);
            row = select(eq(differs, I(0)), I(place), row);
        }
        B matches = both(ge(row, I(0)), lt(first + LANE_OFFSETS, I(end)));
        I at = (max(row, 0) << u_bits) + (((in_low ? key.low : key.high) >> shift) & ((1 << u_bits) - 1));
        tally(first_lane(at), first_lane(matches));
#if LANES == 4
        tally(at.y, matches.y);
        tally(at.z, matches.z);
        tally(at.w, matches.w);
#endif
    }
}
#endif

// Extends each key by the digit in whose tally its rank falls.
void learn_digits(int thread, int round) {
    int total = 0, row = min(thread, u_place_count - 1);
    if (thread * CHUNK < u_place_count << u_bits) {
        for (int at = 0; at < CHUNK; at++) {
            total += tallies[thread * CHUNK + ((at + thread) & (CHUNK - 1))];  // in different banks
        }
    }
    while (!has_own_row(row)) {
        row--;
    }
    run_totals(thread, total);
    if (thread < u_place_count) {
        int chunk = (row << u_bits) / CHUNK;
        int rank = states[3 * thread + 2] + (chunk > 0 ? running[max(chunk - 1, 0)] : 0);
        for (int step = (1 << u_bits) / (2 * CHUNK); step > 0; step >>= 1) {
            chunk += running[chunk + step - 1] <= rank ? step : 0;
        }
        rank -= chunk > 0 ? running[max(chunk - 1, 0)] : 0;
        int at = chunk * CHUNK;
        for (; at < (chunk + 1) * CHUNK - 1 && tallies[at] <= rank; at++) {
            rank -= tallies[at];
        }
        states[3 * thread + int(round >= u_word_rounds)] |= (at & ((1 << u_bits) - 1)) << digit_shift(round);
        states[3 * thread + 2] = rank;
    }
    synchronize();
}

void kernel(int group, int thread) {
    int line = group, part = take_remainder(line, u_parts);
    int size = u_place_count << u_bits, record = line * (size + 3 * u_place_count);
#if RESUMES
    for (int at = thread; at < size; at += THREADS) {
        tallies[at] = first_lane(earlier(record + at));
    }
    if (thread < 3 * u_place_count) {
        states[thread] = first_lane(earlier(record + size + thread));
    }
    synchronize();
    learn_digits(thread, u_first_round - 1);
#else
    if (thread < 3 * u_place_count) {
        states[thread] = thread % 3 == 2 ? place_at(thread / 3) : 0;
    }
#endif
#if READS
    for (int round = u_first_round; round < u_end_round; round++) {
        for (int at = thread; at < size; at += THREADS) {
            tallies[at] = 0;
        }
        synchronize();
        count(line, part, thread, round);
        synchronize();
#if IS_LAST
        learn_digits(thread, round);
#endif
    }
#endif
#if IS_LAST
    int first = thread * LANES, texels = (u_place_count + LANES - 1) / LANES;
    if (thread < texels) {
        Items key = Items(lanes_from(known_high, first) ^ KEY_BIAS, lanes_from(known_low, first), I(0));
        store0(position_of(line * texels + thread), value_of(folded(key)));
    }
#else
    for (int at = thread; at < size; at += THREADS) {
        if (tallies[at] != 0) {
            add0(position_of(record + at), tallies[at]);
        }
    }
    if (part == 0 && thread < 3 * u_place_count) {
        add0(position_of(record + size + thread), states[thread]);
    }
#endif
}
