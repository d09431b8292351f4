"""References for arithmetic, logic, comparisons and signs, in Python's own numbers."""

import math
import operator

from glbackend.qualification.references.exact import OfNumbers, Reference, by_kind, per_element


def _arithmetic(function: OfNumbers) -> Reference:
    return by_kind(per_element(function), function)


def _predicate(function: OfNumbers) -> Reference:
    return per_element(function, bool)


REFERENCES: dict[str, Reference] = {
    "add": _arithmetic(operator.add),
    "subtract": _arithmetic(operator.sub),
    "multiply": _arithmetic(operator.mul),
    "square": _arithmetic(lambda x: x * x),
    "positive": _arithmetic(operator.pos),
    "negative": _arithmetic(operator.neg),
    "abs": _arithmetic(abs),
    "sign": _arithmetic(lambda x: x if x != x else (x > 0) - (x < 0)),
    "copysign": per_element(math.copysign),
    "real": _arithmetic(lambda x: x.real),
    "imag": _arithmetic(lambda x: x.imag),
    "conj": _arithmetic(lambda x: x.conjugate()),
    "where": per_element(lambda condition, chosen, other: chosen if condition else other),
    "bitwise_and": _arithmetic(operator.and_),
    "bitwise_or": _arithmetic(operator.or_),
    "bitwise_xor": _arithmetic(operator.xor),
    "bitwise_invert": by_kind(per_element(operator.not_), operator.invert),
    "logical_and": _predicate(lambda a, b: a != 0 and b != 0),
    "logical_or": _predicate(lambda a, b: a != 0 or b != 0),
    "logical_xor": _predicate(lambda a, b: (a != 0) != (b != 0)),
    "logical_not": _predicate(lambda x: x == 0),
    "equal": _predicate(operator.eq),
    "not_equal": _predicate(operator.ne),
    "less": _predicate(operator.lt),
    "less_equal": _predicate(operator.le),
    "greater": _predicate(operator.gt),
    "greater_equal": _predicate(operator.ge),
    "isnan": _predicate(math.isnan),
    "isinf": _predicate(math.isinf),
    "isfinite": _predicate(math.isfinite),
    "signbit": _predicate(lambda x: math.copysign(1, x) < 0),
}
