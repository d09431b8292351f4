// From (NaN, inf, a wide number, 1), a sound driver makes (NaN, NaN, that number, inf).

void kernel(ivec2 position) {
    vec4 x = fetch(given, given_grid, 0);
    bvec4 nan = is_nan(x);
    float infinity = nan.x && !nan.y ? x.y * x.w : 0.0;
    store0(position, vec4(x.x + x.w, (opaque(x) - distinct(x)).y, x.z * x.w, infinity));
}
