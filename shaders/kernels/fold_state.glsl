// A running total, with what its kind keeps beside it: an error, an exponent or a position.

struct State { V value; EXTRA extra; };

State pick(B condition, State a, State b) {
    return State(select(condition, a.value, b.value), select(condition, a.extra, b.extra));
}
