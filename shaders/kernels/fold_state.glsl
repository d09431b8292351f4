// A total in the making.

struct State { V value; EXTRA extra; };

State pick(B condition, State a, State b) {
    return State(select(condition, a.value, b.value), select(condition, a.extra, b.extra));
}
