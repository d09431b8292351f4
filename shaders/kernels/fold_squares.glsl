// A sum of squares in which none underflows. As in ops/squares.py, a negative total stands for its
// magnitude times UNSCALE. The rest of the fold is fold_sum.glsl, whose merge is `merge_alike`.

// The total of one element, in the first pass.
P coded_square(P x) {
    B is_small = both(lt(x, P(SMALL)), lt(-P(SMALL), x));
    P scaled = opaque(x * select(is_small, P(SCALE), P(1.0)));
    P square = opaque(scaled * scaled);
    return select(is_small, negated(square), square);
}

// `total` in the form in which it can be added to `other`. Zero is the same in both forms.
State matched(State total, P other) {
    B differs = both(lt(total.value, P(0.0)), lt(P(0.0), other));
    P factor = select(differs, -P(UNSCALE), P(1.0));
    return State(opaque(total.value * factor), total.extra * factor);
}

State merge(State a, State b) { return merge_alike(matched(a, b.value), matched(b, a.value)); }
