"""Wraps a user's GLSL statements as a function, and traces a driver's errors back to them."""

import re
from hashlib import sha256

from glbackend.glsl import library
from glbackend.ops.custom import code_lines
from glbackend.ops.record import Op, Snippet

_PREFIX = "user_"
# A word after a dot is a swizzle, a field or part of a number.
_IDENTIFIER = re.compile(r"(?P<dot>\.\s*)?\b(?P<word>[A-Za-z_]\w*)")
_ORIGIN = re.compile(r"// ('\w+' (?:packed )?snippet, line \d+: .*)")
# Mesa's logs say 0:12(5), NVIDIA's 0(12), and most others 0:12.
_LOGGED_LINE = re.compile(r"\b0[:(](\d+)")


def unique_name(op: Op) -> str:
    """A name that two registrations share only if their GLSL is the same."""
    source = repr((op.snippet, op.arity, [param.name for param in op.params]))
    return f"{_PREFIX}{op.name}_{sha256(source.encode()).hexdigest()[:12]}"


def function(name: str, op: Op, snippet: Snippet, lanes: int) -> str:
    """The function `name`, whose inputs, parameters and result all have `lanes` lanes."""
    if lanes == 1:
        return _wrapped(name, op, snippet.scalar, 1)
    arguments = [f"x{position}" for position in range(op.arity + len(op.params))]
    uniforms = [f"{argument}.x" for argument in arguments[op.arity :]]

    def call(lane: str) -> str:
        return f"{name}_body({', '.join([*(x + lane for x in arguments[: op.arity]), *uniforms])})"

    if snippet.packed is not None:
        inner = _wrapped(f"{name}_body", op, snippet.packed, 4)
        body = f"return {call('')};"
    else:
        inner = _wrapped(f"{name}_body", op, snippet.scalar, 1)
        body = f"return vec4({', '.join(call(f'.{lane}') for lane in 'xyzw')});"
        if snippet.loops:  # with u_zero, or the compiler would make four copies of each loop
            each_lane = f"for (int lane = u_zero; lane < 4; lane++) y[lane] = {call('[lane]')};"
            body = f"vec4 y = vec4(0.0); {each_lane} return y;"
    signature = ", ".join(f"vec4 {argument}" for argument in arguments)
    return f"{inner}\nvec4 {name}({signature}) {{ {body} }}"


def blamed_lines(source: str, log: str) -> list[str]:
    """The users' own lines, as they wrote them, that a driver's log points at."""
    lines = source.split("\n")
    numbers = (int(number) for number in _LOGGED_LINE.findall(log))
    origins = (_ORIGIN.search(lines[number - 1]) for number in numbers if number <= len(lines))
    return list(dict.fromkeys(origin[1] for origin in origins if origin))


def _wrapped(name: str, op: Op, text: str, lanes: int) -> str:
    value = "vec4" if lanes == 4 else "float"
    params = [param.name for param in op.params]
    signature = [f"{value} x{position}" for position in range(op.arity)]
    signature += [f"float {_PREFIX}{param}" for param in params]
    title = f"{op.name!r} {'packed snippet' if lanes == 4 else 'snippet'}"
    # A comment must be ASCII too, and a backslash at its end would swallow the next line.
    # moderngl acts on an #include even there.
    quoted = [re.sub(r"[^ -~]|[\\#]", "?", line.strip().expandtabs(1)) for line in text.split("\n")]
    statements = [
        (_renamed(code, params).rstrip(), f"// {title}, line {number}: {quoted[number - 1]}")
        for number, code in enumerate(code_lines(text), 1)
        if code.strip()
    ]
    # A driver notices a missing semicolon only at the next statement.
    statements.append(("return y;", statements[-1][1]))
    return "\n".join(
        [
            f"{value} {name}({', '.join(signature)}) {{",
            f"    {value} y = {value}(intBitsToFloat(0x7fc00000));",
            *(f"    {code}  {origin}" for code, origin in statements),
            "}",
        ]
    )


def _renamed(code: str, params: list[str]) -> str:
    """`code` with a prefix on each parameter, and on each word that the library also uses."""

    def rename(match: re.Match[str]) -> str:
        dot, word = match["dot"] or "", match["word"]
        is_taken = word in library.names() or word.startswith(_PREFIX)
        return f"{dot}{_PREFIX}{word}" if is_taken or (word in params and not dot) else match[0]

    return _IDENTIFIER.sub(rename, code)
