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

# GLSL reserves doubled underscores, which a leading or trailing one could come to form.
_NAME = re.compile(r"[A-Za-z](_?[A-Za-z0-9])*")
_TAKEN_IN_SNIPPETS = re.compile(r"y|x\d+|gl_.*|float|u?int|bool|[biu]?vec\d|mat\d|true|false|const")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_LOOP = re.compile(r"\b(for|while)\b")
# What would reach past the snippet, into the ops fused with it or the texture that they write.
_REFUSED = {
    re.compile(r"#"): "a snippet cannot hold preprocessor directives",
    re.compile(r"\bdiscard\b"): "a snippet cannot discard: every element needs a value",
    re.compile(r"\bgl_\w"): "a snippet cannot read gl_ variables, which depend on the layout",
    re.compile(r"/\*"): "this comment is never closed",
    re.compile(r"[^ -~\t]|\\"): "GLSL allows only printable ASCII, and no backslash, in code",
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
    """`text` with plain line ends, once it is known to stay inside the function that holds it."""
    if not isinstance(text, str):
        raise TypeError(f"the {title} must be a string of GLSL, not {type(text).__name__}")
    lines = text.removeprefix("\ufeff").splitlines()
    text = "\n".join(lines)
    if not "".join(code_lines(text)).strip():
        raise ValueError(f"the {title} is empty; it must assign y")

    def refusal(number: int, reason: str) -> ShaderError:
        return ShaderError(f"{title}, line {number}: {reason}\n    {lines[number - 1].strip()}")

    open_braces = []
    for number, code in enumerate(code_lines(text), 1):
        for pattern, reason in _REFUSED.items():
            if pattern.search(code):
                raise refusal(number, reason)
        for brace in re.findall("[{}]", code):
            if brace == "{":
                open_braces.append(number)
            elif open_braces:
                open_braces.pop()
            else:
                raise refusal(number, "this } closes nothing")
    if open_braces:
        raise refusal(open_braces[-1], "this { is never closed")
    return text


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
