// A matrix in compressed rows, times the dense matrix `x`.
//
// With OF_CHUNKS, a row of the result totals one chunk of the stored elements, if that lies within
// one row of the matrix. With HAS_CHUNKS, a row takes those totals in place of their elements.
// With SHARED_ROW, the lanes of a texel are in one row, so they share all but their reads of `x`.

#include "lib/index.glsl"

uniform ivec4 u_width;  // of `x`
uniform int u_size;     // of the result
uniform int u_chunk_shift;

I of_row(I at) {
#if SHARED_ROW
    return I(first_lane(at));
#else
    return at;
#endif
}

void kernel(ivec2 position) {
    I index = min(texel_at(position) * LANES + LANE_OFFSETS, u_size - 1);
    I row = of_row(divided(index, u_width)), column = index - row * u_width.x;
    V total = V(0.0), lost = V(0.0);
#if OF_CHUNKS
    I at = row << u_chunk_shift, end = at + (1 << u_chunk_shift);
    end = select(eq(rows(at), rows(end - 1)), end, at);
#else
    I at = starts(row), end = starts(row + 1);
#endif
    end = select(lt(of_row(texel_at(position) * LANES + LANE_OFFSETS), I(u_size)), end, at);
#if HAS_CHUNKS
    I chunk = (at + ((1 << u_chunk_shift) - 1)) >> u_chunk_shift, end_chunk = end >> u_chunk_shift;
    I gap = chunk << u_chunk_shift, past_gap = max(end_chunk << u_chunk_shift, gap);
    while (any_lane(lt(chunk, end_chunk))) {
        B counts = lt(chunk, end_chunk);
        V part = chunks(select(counts, chunk, I(0)) * u_width.x + column);
        total = sum_of(total, select(counts, part, V(0.0)), lost);
        chunk += 1;
    }
    at = select(eq(at, gap), past_gap, at);
#endif
    while (any_lane(lt(at, end))) {
        B counts = lt(at, end);
        I place = of_row(select(counts, at, I(0)));
        V term = opaque(values(place) * x(columns(place) * u_width.x + column));
        total = sum_of(total, select(counts, term, V(0.0)), lost);
        at += 1;
#if HAS_CHUNKS
        at = select(eq(at, gap), past_gap, at);
#endif
    }
    store0(position, corrected(total, lost));
}
