"""Makes an op's record from a user's own GLSL, checking what can be checked without a driver."""

import inspect
import keyword
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from glbackend.core.dtypes import FLOAT16, FLOAT32, FLOATS, Array
from glbackend.core.errors import FallbackError, ShaderError
from glbackend.ops.record import NanRule, Op, Param, Snippet

# Every input may need a texture unit, of which OpenGL 3.3 promises 16.
MAX_ARITY = 8

# GLSL reserves doubled underscores, and we join names with underscores.
_NAME = re.compile(r"[A-Za-z](_?[A-Za-z0-9])*")
_TAKEN_IN_SNIPPETS = re.compile(r"y|x\d+|gl_.*|float|u?int|bool|[biu]?vec\d|mat\d|true|false|const")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_LOOP = re.compile(r"\b(for|while)\b")
# Only these end a line of GLSL. Python's other line breaks are blanks, and do not end a comment.
_LINE_END = re.compile(r"\r\n?|\n")
_OTHER_BREAKS = re.compile("[\v\f\x1c-\x1e\x85\u2028\u2029]")
# GLSL's functions whose result is not a function of their arguments alone.
_IMPURE_CALL = re.compile(
    r"\b(dFd[xy]|fwidth|interpolateAt|texture|texel|shadow[12]D|image[A-Z]|atomic|noise[1-4]|clock"
    r"|barrier|(group)?[mM]emoryBarrier|subgroup|ballot|(any|all|read|readFirst)Invocation)\w*\s*\("
)
# Code that would affect the ops fused with the snippet, or depend on which elements are near.
_REFUSED = {
    re.compile(r"#"): "a snippet cannot hold preprocessor directives",
    re.compile(r"\bdiscard\b"): "a snippet cannot discard: every element needs a value",
    re.compile(r"\bgl_\w"): "a snippet cannot read gl_ variables, which depend on the layout",
    re.compile(r"/\*"): "this comment is never closed",
    _IMPURE_CALL: "a snippet sees one element: it cannot take derivatives, read textures, or call "
    "any other function that depends on more than its arguments",
    re.compile(r"[^ -~\t\n]|\\"): "GLSL allows only printable ASCII, and no backslash, in code",
}


def code_lines(text: str) -> list[str]:
    """Each line of a snippet, without its comments."""
    blanked = _COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), text)
    return blanked.split("\n")


def custom_op(
    name: str,
    scalar: str,
    packed: str | None,
    arity: int,
    params: Sequence[str],
    cpu: Callable[..., Any] | None,
) -> Op:
    """The record for a user's op. It computes in float32, as a shader does, for float16 too."""
    _check_name(name, "a kernel's name")
    _check_params(params)
    if not isinstance(arity, int):
        raise TypeError(f"arity must be an integer, not {type(arity).__name__}")
    if not 1 <= arity <= MAX_ARITY:
        raise ValueError(f"arity must be from 1 to {MAX_ARITY}, not {arity}")
    if cpu is not None and not callable(cpu):
        raise TypeError(f"cpu must be a function, not {type(cpu).__name__}")
    scalar = _checked_glsl(scalar, f"{name!r} snippet")
    if packed is not None:
        packed = _checked_glsl(packed, f"{name!r} packed snippet")
    loops = any(map(_LOOP.search, code_lines(scalar) + code_lines(packed or "")))
    snippet = Snippet(scalar, packed, shader_only=cpu is None, loops=loops)
    return Op(
        name,
        "a user's kernel",
        _missing_kernel(name) if cpu is None else _numpy_kernel(name, cpu, arity, tuple(params)),
        FLOATS,
        arity,
        tuple(Param(param) for param in params),
        NanRule.OWN,
        cost=len(re.findall(r"\w+", "\n".join(code_lines(snippet.scalar)))),
        loop_kinds="f" if loops else "",
        snippet=snippet,
    )


def _check_name(name: str, role: str) -> None:
    if not isinstance(name, str):
        raise TypeError(f"{role} must be a string, not {type(name).__name__}")
    if not _NAME.fullmatch(name):
        raise ValueError(
            f"{role} must be ASCII letters and digits, starting with a letter, with single "
            f"underscores between them: not {name!r}"
        )


def _check_params(params: Sequence[str]) -> None:
    if isinstance(params, str) or not isinstance(params, Sequence):
        raise TypeError(f'params must be a tuple of names, such as ("k",), not {params!r}')
    for param in params:
        _check_name(param, "a parameter's name")
        if keyword.iskeyword(param) or _TAKEN_IN_SNIPPETS.fullmatch(param):
            raise ValueError(f"{param!r} cannot name a parameter: it already has a meaning")
        if params.count(param) > 1:
            raise ValueError(f"the parameter {param!r} is named twice")


def _checked_glsl(text: str, title: str) -> str:
    """`text` with plain line ends, checked not to affect the code around it."""
    if not isinstance(text, str):
        raise TypeError(f"the {title} must be a string of GLSL, not {type(text).__name__}")
    lines = _LINE_END.split(_OTHER_BREAKS.sub(" ", text.removeprefix("\ufeff")))
    text = "\n".join(lines)
    code = "\n".join(code_lines(text)).rstrip()
    if not code:
        raise ValueError(f"the {title} is empty; it must assign y")
    if fault := _first_fault(code):
        position, reason = fault
        above = code.count("\n", 0, position)
        raise ShaderError(f"{title}, line {above + 1}: {reason}\n    {lines[above].strip()}")
    return text


def _first_fault(code: str) -> tuple[int, str] | None:
    """Where `code`, which has no comments, has to be refused, and why."""
    for pattern, reason in _REFUSED.items():
        if found := pattern.search(code):
            return found.start(), reason
    open_braces = []
    for brace in re.finditer("[{}]", code):
        if brace[0] == "{":
            open_braces.append(brace.start())
        elif open_braces:
            open_braces.pop()
        else:
            return brace.start(), "this } closes nothing"
    if open_braces:
        return open_braces[-1], "this { is never closed"
    # The statement that returns y would become the body.
    if header := re.search(r"\b(for|while|if|switch|else|do)\s*$", _without_last_parentheses(code)):
        return header.start(), f"this {header[1]} is unfinished: it needs a body or a semicolon"
    return None


def _without_last_parentheses(code: str) -> str:
    """`code` up to the parenthesis that its last character closes, if it closes one."""
    depth = 0
    for position in reversed(range(len(code) if code.endswith(")") else 0)):
        depth += (code[position] == ")") - (code[position] == "(")
        if depth == 0:
            return code[:position]
    return code


def _missing_kernel(name: str) -> Callable[..., Array]:
    def kernel(*arguments: Array) -> Array:
        raise FallbackError(
            f"{name} has no NumPy kernel, and cannot run as a shader here: that needs an OpenGL "
            "context, and float32 or float16 inputs. Pass cpu= to register_elementwise"
        )

    return kernel


def _numpy_kernel(
    name: str, function: Callable[..., Any], arity: int, params: tuple[str, ...]
) -> Callable[..., Array]:
    by_keyword = _takes_keywords(function, arity, params)

    def kernel(*arguments: Array) -> Array:
        dtype = FLOAT32 if arguments[0].dtype == FLOAT16 else arguments[0].dtype
        shape = np.broadcast(*arguments).shape or (1,)
        # These views are read-only, so the function cannot change a tensor that it is given.
        inputs = [np.broadcast_to(np.asarray(x, dtype), shape) for x in arguments[:arity]]
        values = arguments[arity:]
        if by_keyword:
            result = np.asarray(function(*inputs, **dict(zip(params, values, strict=True))))
        else:
            result = np.asarray(function(*inputs, *values))
        if result.dtype.kind not in "biuf" or result.shape not in (shape, ()):
            raise TypeError(
                f"the cpu function of {name} must return one real number an element: for shape "
                f"{shape} it gave {result.dtype} of shape {result.shape}"
            )
        return result

    return kernel


def _takes_keywords(function: Callable[..., Any], arity: int, params: tuple[str, ...]) -> bool:
    """Whether `function` knows the parameters by name, so that their order cannot matter."""
    try:
        inspect.signature(function).bind(*range(arity), **dict.fromkeys(params))
    except (TypeError, ValueError):
        return False
    return True
