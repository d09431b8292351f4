// Index maps for writes to slices, concats, rolls and pads. glsl/addressing.py fills their rows.

#include "lib/index.glsl"

// An element's place in a strided region, which is made of runs of neighbours. Each stride is
// longer than the reach of the axes inside it, so dividing by the strides finds the place.
// `start` is (offset, length of a run, distance of a copy's source).
// Each `axis` outside the runs, from the outermost, is (stride, multiplier, shift, size).
struct Place { I rest; I runs; B inside; };

Place place_from(I index, ivec4 start) {
    return Place(max(index - start.x, 0), I(0), ge(index, I(start.x)));
}

Place place_after(Place place, ivec4 axis, I steps) {
    B inside = both(place.inside, lt(steps, I(axis.w)));
    return Place(place.rest - steps * axis.x, place.runs * axis.w + steps, inside);
}

Place place_axis(Place place, ivec4 axis) {
    return place_after(place, axis, axis_quotient(place.rest, axis));
}

#if LANES == 4
Place place_neighbours(Place place, ivec4 axis) {
    return place_after(place, axis, neighbours_quotient(place.rest, axis));
}
#endif

B is_inside(Place place, ivec4 start) { return both(place.inside, lt(place.rest, I(start.y))); }

// Lanes outside the region get the end of a run, so that they share a fetch.
I index_inside(Place place, ivec4 start) {
    return place.runs * start.y + min(place.rest, start.y - 1);
}

// An axis in two or three pieces. `along` counts elements from the start of that axis.
I of_piece(I along, ivec4 starts, ivec4 values) {
    I later = select(lt(along, I(starts.y)), I(values.y), I(values.z));
    return select(lt(along, I(starts.x)), I(values.x), later);
}

// Each piece is moved as a whole. `outer` is (elements along the axis, multiplier, shift, and how
// many more the source has), and `line` is the index divided by the first of those.
I rotated(I index, I line, ivec4 starts, ivec4 deltas, ivec4 outer) {
    return index + line * outer.w + of_piece(index - line * outer.x, starts, deltas);
}

// What to add to that for pieces that run backwards, or repeat one position.
I reflection(I index, I line, ivec4 starts, ivec4 outer, ivec4 inner, ivec4 slopes) {
    I along = index - line * outer.x;
    return of_piece(along, starts, slopes) * divided(along, inner);
}
