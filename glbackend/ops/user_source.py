"""Checks a user's GLSL and names, as far as that can be done without a driver."""

import keyword
import re
from collections.abc import Collection, Iterator

from glbackend.core.errors import ShaderError

# GLSL reserves doubled underscores, and we join names with underscores.
_NAME = re.compile(r"[A-Za-z](_?[A-Za-z0-9])*")
_TYPES_AND_LITERALS = re.compile(r"gl_.*|float|u?int|bool|[biu]?vec\d|mat\d|true|false|const")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_LOOP = re.compile(r"\b(for|while)\b")
# Only these end a line of GLSL. Python's other line breaks are blanks, and do not end a comment.
_LINE_END = re.compile(r"\r\n?|\n")
_OTHER_BREAKS = re.compile("[\v\f\x1c-\x1e\x85\u2028\u2029]")
_DEFINE = re.compile(r"^([ \t]*#[ \t]*define[ \t]+)(\w+).*", re.MULTILINE)
_FUNCTION = re.compile(r"\s*(?:[\w\[\]]+\s+)+(\w+)\s*\([^=]*\)\s*[{;]")
_CONSTANT_OR_TYPE = re.compile(r"\s*(const\b|precision\b|struct\b.*\}\s*;$|;)", re.DOTALL)
_LOW_PRECISION = re.compile(r"precision\s+(?!highp\b)\w")
# GLSL's functions whose result is not a function of their arguments alone.
_IMPURE_CALL = re.compile(
    r"\b((dFd[xy]|fwidth|interpolateAt|texture|texel|shadow[12]D|image[A-Z]|atomic|noise[1-4]|clock"
    r"|barrier|(group)?[mM]emoryBarrier|subgroup|ballot|(any|all|read|readFirst)Invocation)\w*)\s*\("
)
# Code that would affect the ops fused with the snippet, or depend on which elements are near.
_REFUSED = {
    re.compile(r"#"): "a snippet cannot hold preprocessor directives, but for #define in a header",
    re.compile(r"\bdiscard\b"): "a snippet cannot discard: every element needs a value",
    re.compile(r"\bgl_\w"): "a snippet cannot read gl_ variables, which depend on the layout",
    re.compile(r"/\*"): "this comment is never closed",
    re.compile(r"[^ -~\t\n]|\\"): "GLSL allows only printable ASCII, and no backslash, in code",
}
_IMPURE = (
    "a snippet sees one element: it cannot take derivatives, read textures, or call any other "
    "function that depends on more than its arguments"
)
_VARIABLE_IN_HEADER = (
    "a header holds only functions, structs, #define lines and const variables: any other variable "
    "would be shared by several elements. Use a parameter, or an inout argument"
)
_PRECISION_IN_HEADER = (
    "on a phone this would also lower the precision of the code that places and stores each "
    "element. Remove it, or qualify your own variables"
)


def without_comments(text: str) -> str:
    """Strip the comments from GLSL, and keep its line numbers."""
    return _COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), text)


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", without_comments(text))


def mentions_loop(*texts: str) -> bool:
    return any(_LOOP.search(without_comments(text)) for text in texts)


def check_name(name: str, role: str) -> None:
    if not isinstance(name, str):
        raise TypeError(f"{role}'s name must be a string, not {type(name).__name__}")
    if not _NAME.fullmatch(name):
        raise ValueError(
            f"{role}'s name must be ASCII letters and digits, starting with a letter, with single "
            f"underscores between them: not {name!r}"
        )


def check_variable(name: str, role: str, taken: str) -> None:
    """Check a name that the user's code will see. It must not match the pattern `taken`."""
    check_name(name, role)
    if keyword.iskeyword(name) or _TYPES_AND_LITERALS.fullmatch(name) or re.fullmatch(taken, name):
        raise ValueError(f"{name!r} cannot name {role}: it already has a meaning")


def checked_statements(text: str, title: str, own_names: Collection[str] = ()) -> str:
    """Check that the user's statements cannot affect the code around them, and fix line ends.

    `own_names` are names that the user defined. They are allowed, whatever they mean in GLSL.
    """
    text = _with_plain_lines(text, title)
    code = without_comments(text).rstrip()
    if not code:
        raise ValueError(f"the {title} is empty; it must assign a result")
    _refuse(text, title, _first_fault(code, own_names) or _unfinished_statement(code))
    return text


def checked_header(text: str, title: str, own_names: Collection[str]) -> str:
    """Check the definitions that come before a kernel's body, and fix their line ends."""
    text = _with_plain_lines(text, title)
    code = _DEFINE.sub(lambda line: line[0].replace("#", " ", 1), without_comments(text))
    _refuse(text, title, _first_fault(code, {*own_names, *header_names(text)}))
    for start, definition in _definitions(text):
        if _LOW_PRECISION.match(definition):
            _refuse(text, title, (start, _PRECISION_IN_HEADER))
        if not (_FUNCTION.match(definition) or _CONSTANT_OR_TYPE.match(definition)):
            _refuse(text, title, (start, _VARIABLE_IN_HEADER))
        if not definition.endswith((";", "}")):
            _refuse(text, title, (start, "this definition is unfinished: it needs a semicolon"))
    return text


def header_names(header: str) -> frozenset[str]:
    """Collect the names of the functions and macros that a header defines."""
    functions = (_FUNCTION.match(definition) for _, definition in _definitions(header))
    macros = (line[2] for line in _DEFINE.finditer(without_comments(header)))
    return frozenset([*macros, *(function[1] for function in functions if function)])


def _definitions(header: str) -> Iterator[tuple[int, str]]:
    """Yield each top-level definition other than a macro, with its position in the code."""
    code = _DEFINE.sub(lambda line: " " * len(line[0]), without_comments(header))
    ends, depth = [0], 0
    for mark in re.finditer("[{};]", code):
        depth += (mark[0] == "{") - (mark[0] == "}")
        if depth == 0 and (mark[0] == ";" or _FUNCTION.match(code, ends[-1], mark.end())):
            ends.append(mark.end())
    for start, end in zip(ends, [*ends[1:], len(code)], strict=True):
        if definition := code[start:end].strip():
            yield code.index(definition, start), definition


def _with_plain_lines(text: str, title: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"the {title} must be a string of GLSL, not {type(text).__name__}")
    return "\n".join(_LINE_END.split(_OTHER_BREAKS.sub(" ", text.removeprefix("\ufeff"))))


def _refuse(text: str, title: str, fault: tuple[int, str] | None) -> None:
    """Raise a ShaderError that quotes the line, if there is a fault: a position and a reason."""
    if fault is not None:
        position, reason = fault
        above = without_comments(text).count("\n", 0, position)
        line = text.split("\n")[above].strip()
        raise ShaderError(f"{title}, line {above + 1}: {reason}\n    {line}")


def _first_fault(code: str, own_names: Collection[str]) -> tuple[int, str] | None:
    """Find the first forbidden construct in comment-free code. Return its position and reason."""
    for pattern, reason in _REFUSED.items():
        if found := pattern.search(code):
            return found.start(), reason
    for call in _IMPURE_CALL.finditer(code):
        if call[1] not in own_names:
            return call.start(), _IMPURE
    open_braces = []
    for brace in re.finditer("[{}]", code):
        if brace[0] == "{":
            open_braces.append(brace.start())
        elif open_braces:
            open_braces.pop()
        else:
            return brace.start(), "this } closes nothing"
    return (open_braces[-1], "this { is never closed") if open_braces else None


def _unfinished_statement(code: str) -> tuple[int, str] | None:
    """Find a final `if`, `for` or the like, whose body would be the code after the user's."""
    found = re.search(r"\b(for|while|if|switch|else|do)\s*$", _without_last_parentheses(code))
    if found is None:
        return None
    return found.start(), f"this {found[1]} is unfinished: it needs a body or a semicolon"


def _without_last_parentheses(code: str) -> str:
    """Drop the parenthesized group at the end of `code`, if there is one."""
    depth = 0
    for position in reversed(range(len(code) if code.endswith(")") else 0)):
        depth += (code[position] == ")") - (code[position] == "(")
        if depth == 0:
            return code[:position]
    return code
