"""Puts a user's GLSL into a shader, and traces a driver's errors back to the user's lines."""

import re
from collections.abc import Collection
from hashlib import sha256

from glbackend.core.dtypes import INT32
from glbackend.glsl import library
from glbackend.ops.record import Op, Param, Snippet
from glbackend.ops.user_source import without_comments

PREFIX = "user_"
UNASSIGNED = "intBitsToFloat(0x7fc00000)"  # NaN

_WORD_OR_NUMBER = re.compile(r"\b\d+\.\w*|(?P<dot>\.\s*)?\b(?P<word>[A-Za-z_]\w*)")
_STRUCT = re.compile(r"\bstruct\b[^{;]*\{[^}]*\}")
_BUILT_IN_MEMBER = re.compile(r"[xyzw]{1,4}|[rgba]{1,4}|[stpq]{1,4}|length")
_GENERATED = re.compile(rf"{PREFIX}\w*|u_\w+|kernel|main|(store|output)\d\w*")
_ORIGIN = re.compile(r"// ('\w+' (?:snippet|packed snippet|body|header), line \d+: .*)")
# Mesa's logs say 0:12(5), NVIDIA's 0(12), and most others 0:12.
_LOGGED_LINE = re.compile(r"\b0[:(](\d+)")


def unique_name(op: Op) -> str:
    """Make a name that two registered ops share only if their GLSL is the same."""
    source = repr((op.snippet, op.arity, [(param.name, param.dtype) for param in op.params]))
    return f"{PREFIX}{op.name}_{sha256(source.encode()).hexdigest()[:12]}"


def parameter_type(param: Param, length: int = 0) -> str:
    scalar, vector = ("int", "ivec") if param.dtype == INT32 else ("float", "vec")
    return f"{vector}{length}" if length else scalar


def function(name: str, op: Op, snippet: Snippet, lanes: int) -> str:
    """Write the function `name`, whose inputs, parameters and result have `lanes` lanes."""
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
    types = ["vec4"] * op.arity + [parameter_type(param, 4) for param in op.params]
    signature = ", ".join(map(" ".join, zip(types, arguments, strict=True)))
    return f"{inner}\nvec4 {name}({signature}) {{ {body} }}"


def traced_lines(text: str, title: str, own_names: Collection[str], last: str = "") -> list[str]:
    """Rename a user's code, and end each line with a comment that says where it came from.

    The line `last` follows, and is blamed on the one before: a driver notices a missing semicolon
    only at the next token.
    """
    # A comment must be ASCII too, and a backslash at its end would swallow the next line.
    # moderngl acts on an #include even there.
    quoted = [re.sub(r"[^ -~]|[\\#]", "?", line.strip().expandtabs(1)) for line in text.split("\n")]
    lines = [
        (code.rstrip(), f"// {title}, line {number}: {quoted[number - 1]}")
        for number, code in enumerate(_renamed(without_comments(text), own_names).split("\n"), 1)
        if code.strip()
    ]
    if last:
        lines.append((last, lines[-1][1]))
    return [f"{code}  {origin}" for code, origin in lines]


def blamed_lines(source: str, log: str) -> list[str]:
    """Find the users' own lines, as they wrote them, that a driver's log points at."""
    lines = source.split("\n")
    numbers = (int(number) for number in _LOGGED_LINE.findall(log))
    origins = (_ORIGIN.search(lines[number - 1]) for number in numbers if number <= len(lines))
    return list(dict.fromkeys(origin[1] for origin in origins if origin))


def _wrapped(name: str, op: Op, text: str, lanes: int) -> str:
    """Wrap a snippet as the function `name`. Its result starts as NaN."""
    value = "vec4" if lanes == 4 else "float"
    signature = [f"{value} x{position}" for position in range(op.arity)]
    signature += [f"{parameter_type(param)} {PREFIX}{param.name}" for param in op.params]
    title = f"{op.name!r} {'packed snippet' if lanes == 4 else 'snippet'}"
    lines = traced_lines(text, title, [param.name for param in op.params], last="return y;")
    heading = f"{value} {name}({', '.join(signature)}) {{"
    return "\n    ".join([heading, f"{value} y = {value}({UNASSIGNED});", *lines]) + "\n}"


def _renamed(code: str, own_names: Collection[str]) -> str:
    """Put a prefix on each of `own_names` in `code`, and on each word that the library uses."""
    structs = [range(*struct.span()) for struct in _STRUCT.finditer(code)]

    def rename(match: re.Match[str]) -> str:
        dot, word = match["dot"] or "", match["word"] or ""
        is_member = dot or any(match.start() in struct for struct in structs)
        if is_member and _BUILT_IN_MEMBER.fullmatch(word):
            return match[0]
        is_taken = word in own_names or word in library.names() or _GENERATED.fullmatch(word)
        return f"{dot}{PREFIX}{word}" if is_taken else match[0]

    return _WORD_OR_NUMBER.sub(rename, code)
