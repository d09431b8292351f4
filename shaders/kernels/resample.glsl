// The parts of spline interpolation of ORDER 0 to 3. Coordinates are always float64: in float32
// they would be 1e-4 off at 2,000, and an edge or a tie could fall on the other side than SciPy's.

#include "kernels/boundary.glsl"

uniform int u_mode;  // its place in the `Mode` of kernels/pictures.py

const int MIRROR = 0;
const int REFLECT = 1;
const int WRAP = 2;
const int CONSTANT = 5;
const int GRID_CONSTANT = 6;
const int FAR = 1 << 30;

// `u_axes` has three rows for each interpolated axis.
#define axis_length(axis) u_axes(3 * (axis)).x
#define axis_stride(axis) u_axes(3 * (axis)).y
#define axis_margin(axis) u_axes(3 * (axis)).z
#define coordinate_period(axis) u_axes(3 * (axis) + 1)
#define tap_period(axis) u_axes(3 * (axis) + 2)

// The spline's taps along one axis. `lost` says that the result is `cval`.
struct Taps { I first; B lost; Real w0; Real w1; Real w2; Real w3; };

#if PERIODIC
// The coordinate brought into the picture, with SciPy's choice at each tie.
Exact folded(Exact coordinate, I whole, B is_whole, int axis) {
    int size = axis_length(axis);
    ivec4 period = coordinate_period(axis);
    B below = lt(whole, I(0));
    B inside = both(invert(below), lt(whole + I(invert(is_whole)), I(size)));
    I within = floor_remainder(whole, period), shift = within - whole;
    shift += select(both(both(below, is_whole), eq(within, I(u_mode == WRAP ? 0 : -1))), I(period.x), I(0));
    B turns = both(B(u_mode <= REFLECT), ge(within + I(both(below, B(u_mode == MIRROR))), I(size)));
    Exact offset = exact(select(turns, period.w - shift, shift));
    Exact moved = plus(offset, select(turns, minus(exact(I(0)), coordinate), coordinate));
    return select(inside, coordinate, select(B(size == 1), exact(I(0)), moved));
}
#endif

Real constant(float value) { return real(T(value)); }

Real sixth_of(Real x) {
    Real sixth = real_from_exact(exact(U64(U(0x55555555u), U(0x3fc55555u)))), guess = times(x, sixth);
#if EXACT
    // Rounded as a division is. Both subtractions are exact.
    Real twice = plus(guess, guess);
    guess = plus(guess, times(minus(minus(x, plus(twice, twice)), twice), sixth));
#endif
    return guess;
}

// The weight of the nearer two taps, at distance y.
Real inner_weight(Real y) {
    Real cubic = times(times(times(y, y), minus(y, constant(2.0))), constant(3.0));
    return sixth_of(plus(cubic, constant(4.0)));
}

Taps taps_at(Exact coordinate, int axis) {
    Taps taps;
    I whole;
#if ORDER > 1
    coordinate = plus(coordinate, exact(I(axis_margin(axis))));
#endif
    Exact fraction = fraction_of(coordinate, whole);
    B is_far = either(ge(whole, I(FAR)), le(whole, I(-FAR)));
    whole = clamp(whole, -FAR, FAR);
#if PERIODIC
    taps.lost = either(is_nan(coordinate), is_far);
    coordinate = folded(coordinate, whole, is_zero(fraction), axis);
    fraction = fraction_of(coordinate, whole);
#else
    B outside = either(lt(whole, I(0)), ge(whole + I(invert(is_zero(fraction))), I(axis_length(axis))));
    taps.lost = either(is_nan(coordinate), both(B(u_mode == CONSTANT), outside));
#endif
    Real y = select(is_far, constant(0.0), real_from_exact(fraction)), z = minus(constant(1.0), y);
    taps.w0 = z;
    taps.w1 = taps.w2 = taps.w3 = minus(constant(1.0), z);
#if ORDER == 0
    fraction_of(plus(coordinate, exact(T(0.5))), whole);
#elif ORDER == 2
    fraction_of(plus(coordinate, exact(T(0.5))), whole);
    y = select(is_far, constant(0.0), real_from_exact(minus(coordinate, exact(whole))));
    z = minus(constant(0.5), y);
    taps.w0 = times(times(constant(0.5), z), z);
    taps.w1 = minus(constant(0.75), times(y, y));
    taps.w2 = minus(minus(constant(1.0), taps.w0), taps.w1);
#elif ORDER == 3
    taps.w0 = sixth_of(times(times(z, z), z));
    taps.w1 = inner_weight(y);
    taps.w2 = inner_weight(z);
    taps.w3 = minus(minus(minus(constant(1.0), taps.w0), taps.w1), taps.w2);
#endif
    taps.first = clamp(whole, -FAR, FAR) - ORDER / 2;
    return taps;
}

Real weight_of(Taps taps, int tap) {
    B is_odd = B((tap & 1) != 0);
    return select(B(tap < 2), select(is_odd, taps.w1, taps.w0), select(is_odd, taps.w3, taps.w2));
}

// How many elements along from the axis's start the tap at position `at` is read.
I distance_to(I at, int axis) {
    int last = axis_length(axis) - 1;
#if PERIODIC
    return repeated(at, last + 1, tap_period(axis)) * axis_stride(axis);
#else
    return clamp(u_mode == CONSTANT ? last - abs(last - abs(at)) : at, 0, last) * axis_stride(axis);
#endif
}

Real tap_at(I index, B outside) {
    return select(both(outside, B(u_mode == GRID_CONSTANT)), real(cval(0)), real(x(index)));
}

R result_of(Real total, B lost) {
    total = select(lost, real(cval(0)), total);
#if INTEGER_BITS
    Real to_nearest = select(sign_bit(total), constant(-0.5), constant(0.5));
    return R(clamp(truncated(plus(total, to_nearest)), LEAST, GREATEST));
#else
    return R(total);
#endif
}
