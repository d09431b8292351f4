// Poisson and binomial counts. With a small mean, the probabilities are added up until they pass a
// uniform number. Otherwise it is Hörmann's transformed rejection (PTRS and BTRS), with his constants.

#include "lib/double_exponential.glsl"

// `chance` is that of 0, and each count's is the last one's times (rate - last * decay) / count.
D small_count(D share, B is_open, D chance, D rate, D decay) {
    D left = share - chance, counts = D(0.0);
    is_open = both(is_open, gt(left, D(0.0)));
    // Starting from `u_zero` keeps a compiler from unrolling it.
    for (int count = u_zero; count < MAX_SMALL_COUNT && any_lane(is_open); count++) {
        counts += select(is_open, D(1.0), D(0.0));
        chance *= quick_divide(rate - double(count) * decay, D(double(count + 1)));
        left -= chance;
        is_open = both(is_open, gt(left, D(0.0)));
    }
    return counts;
}

// What Stirling's formula leaves out of ln((z - 1)!).
D stirling_tail(D z) {
    D inverse = near_inverse(z), w = inverse * inverse;
    D series = inverse * (1.0lf / 12.0lf - w * (1.0lf / 360.0lf - w * (1.0lf / 1260.0lf - w * (1.0lf / 1680.0lf))));
    return select(lt(z, D(2.5)), select(lt(z, D(1.5)), D(0.08106146679532726lf), D(0.04134069595540929lf)), series);
}

// ln((z + by - 1)! / (z - 1)!) less by * ln(z), with no large terms that cancel.
D rise(D z, D by) {
    D leading = opaque((z + by - 0.5) * finite_log1p(quick_divide(by, z)) - by);
    return leading + stirling_tail(z + by) - stirling_tail(z);
}

void kernel(ivec2 position) {
    int texel = texel_at(position);
    Stream stream = own_stream(texel);
    D share = try_at(stream, texel, 0).share;
#if BINOMIAL
    D n = parameter(texel), p = probability(texel);
    D mean = n * p, odds = quick_divide(p, 1.0 - p);
    B is_small = lt(mean, D(SMALL_MEAN));
    D result = at_most(small_count(share, is_small, accurate_exp(n * finite_log1p(negated(p))), n * odds, odds), n);

    D spread = quick_sqrt(mean * (1.0 - p)), mode = whole_part((n + 1.0) * p);
    D b = 1.15lf + 2.53lf * spread, z = mode + 1.0, other = opaque(n - mode) + 1.0;
    D a = 0.0248lf * b + 0.01lf * p - 0.0873lf, centre = mean + 0.5;
    D height = (2.83lf + quick_divide(D(5.1lf), b)) * spread;
    D slope = positive_log(quick_divide(odds * other, z)), log_peak = D(0.0);
#else
    D mean = parameter(texel);
    B is_small = lt(mean, D(SMALL_MEAN));
    D result = small_count(share, is_small, accurate_exp(negated(mean)), mean, D(0.0));

    D b = 0.931lf + 2.53lf * quick_sqrt(mean), mode = whole_part(mean), z = opaque(mode + 1.0);
    D a = 0.02483lf * b - 0.059lf, centre = mean + 0.43lf;
    D height = 1.1239lf + quick_divide(D(1.1328lf), b - 3.4lf);
    D excess = opaque(mean - z), slope = finite_log1p(quick_divide(excess, z));
    D log_peak = mode * slope - excess - 0.5 * positive_log(6.283185307179586lf * z) - stirling_tail(z);
#endif
    B waiting = both(invert(is_small), is_finite(mean));
    for (int number = 0; number < MAX_TRIES && any_lane(waiting); number++) {
        Try attempt = try_at(stream, texel, number);
        D edge = at_most(attempt.share, 1.0 - attempt.share);
        D place = (quick_divide(2.0 * a, edge) + b) * (attempt.share - 0.5) + centre;
        D count = whole_part(place), by = opaque(count - mode);
        D log_ratio = by * slope - rise(z, by) + log_peak;
        B is_outside = lt(place, D(0.0));
#if BINOMIAL
        log_ratio -= rise(other, negated(by));
        is_outside = either(is_outside, gt(count, n));
#endif
        D below = quick_divide(attempt.threshold * height * edge * edge, a + b * edge * edge);
        result = select(waiting, count, result);
        waiting = both(waiting, either(is_outside, gt(positive_log(below), log_ratio)));
    }
    store0(position, result);
}
