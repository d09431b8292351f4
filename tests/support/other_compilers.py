"""Rewrites a shader's text so that Mesa computes what a compiler with a known fault would."""

import re

import numpy as np

from glbackend.gpu import programs

_HEADING = re.compile(r"#version .*(\n#extension .*)*")
_DECIMAL = re.compile(r"(?<![\w.])(\d+)\.(\d*)(?:e([-+]?\d+))?(lf)?")
_MINUS_OF_A_VARIABLE = re.compile(r"(?:[(,=?:*+<>] ?|return )(?=-\(*[a-z])")
_EXACT_TYPES = ["int", "uint", "bool", *(f"{kind}vec{n}" for kind in "iub" for n in (2, 3, 4))]


def act_as(monkeypatch, *faults):
    """Give the faults to every shader that is compiled from now on."""
    write = programs.shader

    def faulty(*arguments):
        text = re.sub("//.*", "", write(*arguments))
        for fault in faults:
            text = fault(text)
        return text

    monkeypatch.setattr(programs, "shader", faulty)


def misread(number, kind):
    """Sum a literal's digits in its own type, and then scale by a power of ten."""
    whole, fraction, exponent, _ = _DECIMAL.fullmatch(number).groups()
    value, tens = kind(0), int(exponent or 0) - len(fraction)
    for digit in whole + fraction:
        value = value * kind(10) + kind(digit)
    return kind(float(value) * 10.0**tens if tens > 0 else float(value) / 10.0**-tens)


def misreads_literals(text):
    def bits(literal):
        if literal[4]:
            words = np.array([misread(literal[0], np.float64)]).view(np.uint32)
            return "packDouble2x32(uvec2({}u, {}u))".format(*words)
        return f"uintBitsToFloat({misread(literal[0], np.float32).view(np.uint32)}u)"

    return _DECIMAL.sub(bits, text)


def narrows_scalar_doubles(text):
    """Pass abs, min, max, clamp and minus of a double, and a dvec4's first lane, through float."""
    if "double" not in text:
        return text
    for match in reversed(list(_MINUS_OF_A_VARIABLE.finditer(text))):
        text = _wrapped(text, "narrowed", match.end(), _end_of(text, match.end(), " ,;)]"))
    for match in reversed(list(re.finditer(r"\b(abs|min|max|clamp)\(", text))):
        text = _wrapped(text, "narrowed", match.start(), _end_of(text, match.end(), ")") + 1)
    text = text.replace("first_lane(a) (a).x", "first_lane(a) narrowed((a).x)")
    vectors = ["float", "vec2", "vec3", "vec4", "dvec4"]
    return _defining(text, "narrowed", {"double": "double(float(x))"}, vectors)


def flushes_float_choices(text):
    """Make `?:` take a subnormal float for zero."""
    for at in reversed([match.end() for match in re.finditer(r"\? ", text)]):
        middle = _end_of(text, at, ":")
        text = _wrapped(text, "flushed", middle + 1, _end_of(text, middle + 1, ":,;)]\n"))
        text = _wrapped(text, "flushed", at, middle)
    flush = (
        "intBitsToFloat(floatBitsToInt(x) & (-(floatBitsToInt(x) & 0x7f800000) >> 31 | 1 << 31))"
    )
    doubles = ["double", "dvec4"] if "packDouble2x32" in text else []
    return _defining(text, "flushed", {"float": flush, "vec4": flush}, doubles)


def _end_of(text, start, endings):
    """Find the first of `endings` that is outside all brackets and inner choices."""
    depth = 0
    for at in range(start, len(text)):
        if depth == 0 and text[at] in endings:
            return at
        depth += (text[at] in "([?") - (text[at] in ")]:")
    return len(text)


def _wrapped(text, function, start, end):
    return f"{text[:start]}{function}({text[start:end]}){text[end:]}"


def _defining(text, function, changed, unchanged):
    bodies = dict.fromkeys([*_EXACT_TYPES, *unchanged], "x") | changed
    lines = [f"{kind} {function}({kind} x) {{ return {body}; }}" for kind, body in bodies.items()]
    return _HEADING.sub(lambda heading: "\n".join([heading[0], *lines]), text, 1)
