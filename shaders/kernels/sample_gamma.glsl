// Marsaglia and Tsang's method: the cube of a shifted normal number, which is nearly always accepted.

void kernel(ivec2 position) {
    int texel = texel_at(position);
    D scale = parameter(texel) - 1.0lf / 3.0lf;
    D held = at_most(scale, D(1e36lf));  // past this, every result rounds to `scale`
    D spread = quick_divide(D(1.0), 3.0 * quick_sqrt(held));
    Stream stream = own_stream(texel);
    D result = scale;
    B waiting = is_finite(scale);
    for (int number = 0; number < MAX_TRIES && any_lane(waiting); number++) {
        Try attempt = try_at(stream, texel, number);
        D t = attempt.normal * spread;
        D bend = 3.0 * opaque(finite_log1p(t) - t) - t * t * (3.0 + t);
        D log_ratio = 0.5 * attempt.normal * attempt.normal + held * bend;
        result = select(waiting, scale * ((1.0 + t) * (1.0 + t) * (1.0 + t)), result);
        waiting = both(waiting, either(le(t, D(-1.0)), ge(positive_log(attempt.threshold), log_ratio)));
    }
    store0(position, result);
}
