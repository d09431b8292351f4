// One result of any radix, term by term.

Z combined(I first, I k) {
    Z total = as_complex(PART(0.0));
    for (int r = 0; r < RADIX; r++) total = plus(total, times(term(first, r), root(k, r)));
    return total;
}
