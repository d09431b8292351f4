// An invocation that works alone, with its sums in registers: ROWS by COLUMNS texels.

#include "kernels/attention.glsl"

const int ROUND = 32;  // texels of terms

int first_term_texel;  // of the strip, if its terms are stored
Rows sums[COLUMNS];
Rows peaks;
Rows totals;

// The strip's terms against the other lines from `first`. They are meaningless if not `wanted`.
Rows compute_terms(int first, bool wanted) {
    Rows products = in_each_row(V(0)), slopes = in_each_row(V(0));
    for (int texel = 0; texel < (wanted ? u_texels.x : 0); texel++) {
        Square others = transposed(SQUARE(other_at, first, texel));
        for (int row = 0; row < ROWS; row++) products.of[row] += times(own_at(first_own + row, texel), others);
    }
#if SLOPES
    for (int texel = 0; texel < (wanted ? u_texels.y : 0); texel++) {
        Square others = transposed(SQUARE(other_slope_at, first, texel));
        for (int row = 0; row < ROWS; row++) slopes.of[row] += times(own_slope_at(first_own + row, texel), others);
    }
#endif
    for (int row = 0; row < ROWS; row++) {
        products.of[row] = terms_from(products.of[row], slopes.of[row], first_own + row, first);
    }
    return products;
}

#if STORED_TERMS
Rows stored_terms(int first) {
    Rows terms;
    READ_ROWS(terms, first_term_texel + int(uint(first) / uint(LANES)));
    return terms;
}
#endif

// Adds up the other lines that the strip sees. Each round has sums of its own, to round less.
void sum_lines(int first_column) {
    for (int column = 0; column < COLUMNS; column++) sums[column] = in_each_row(V(0));
    peaks = in_each_row(LOWEST);
    totals = in_each_row(V(0));
    for (int start = seen.x; start < seen.y; start += ROUND * LANES) {
        Rows round_sums[COLUMNS];
        for (int column = 0; column < COLUMNS; column++) round_sums[column] = in_each_row(V(0));
        Rows earlier_peaks = peaks, round_totals = in_each_row(V(0)), shrink = in_each_row(V(1));
        for (int first = start; first < min(start + ROUND * LANES, seen.y); first += LANES) {
#if STORED_TERMS
            Rows terms = stored_terms(first);
#else
            Rows terms = compute_terms(first, true);
#endif
#if ONLINE
            for (int row = 0; row < ROWS; row++) {
                shrink.of[row] = softmax_step(terms.of[row], greatest_lane(terms.of[row]), peaks.of[row], round_totals.of[row]);
            }
#endif
#if VALUES
            for (int column = 0; column < COLUMNS; column++) {
                Square lines = SQUARE(seen_values_at, first, first_column + column);
                for (int row = 0; row < ROWS; row++) round_sums[column].of[row] = round_sums[column].of[row] * shrink.of[row] + times(terms.of[row], lines);
            }
#endif
        }
#if ONLINE
        for (int row = 0; row < ROWS; row++) {
            shrink.of[row] = raise_peak(earlier_peaks.of[row], peaks.of[row]);
            totals.of[row] = alike(totals.of[row] * shrink.of[row] + round_totals.of[row]);
        }
#endif
        for (int column = 0; column < COLUMNS; column++) {
            for (int row = 0; row < ROWS; row++) sums[column].of[row] = sums[column].of[row] * shrink.of[row] + round_sums[column].of[row];
        }
    }
}
