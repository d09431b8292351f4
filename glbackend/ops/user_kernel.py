"""Builds the records for a user's own GLSL: an elementwise op, or a kernel that reads anywhere."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from glbackend.core.dtypes import FLOAT16, FLOAT32, FLOATS, INT32, Array, DType, as_dtype
from glbackend.core.errors import FallbackError, UnsupportedError
from glbackend.ops import user_source
from glbackend.ops.record import NanRule, Op, Param, Snippet

# Every input may need a texture unit, of which OpenGL 3.3 promises 16.
MAX_ARITY = 8
MAX_OUTPUTS = 8  # OpenGL 3.3 promises 8 render targets
MAX_NUMBERS = 64  # in all of a kernel's parameters; each takes a uniform vector

Params: TypeAlias = Sequence[str] | Mapping[str, type | tuple[type, ...]]

_TAKEN_IN_SNIPPETS = r"y|x\d+"
_TAKEN_IN_KERNELS = r"i\d+|\w+_shape\d+|accurate_\w+"


class UserParam(NamedTuple):
    """A uniform that the user declared: a number, or a vector of `length` numbers."""

    param: Param
    length: int = 0


@dataclass(frozen=True)
class KernelCode:
    """A user's kernel that reads anywhere. Records that compare equal share their programs."""

    name: str
    body: str
    header: str
    inputs: tuple[str, ...]
    outputs: tuple[tuple[str, DType], ...]
    parameters: tuple[UserParam, ...]
    loops: bool = field(compare=False)
    cost: int = field(compare=False)  # about how many instructions, with each loop run once


def custom_op(
    name: str,
    scalar: str,
    packed: str | None,
    arity: int,
    params: Params,
    cpu: Callable[..., Any] | None,
) -> Op:
    """Check a user's op and build its record. Like a shader, it computes float16 in float32."""
    user_source.check_name(name, "a kernel")
    parameters = _parameters(params, _TAKEN_IN_SNIPPETS)
    if vectors := [param.name for param, length in parameters if length]:
        raise TypeError(f"{vectors[0]!r} must be float or int: only register_kernel takes vectors")
    if not isinstance(arity, int):
        raise TypeError(f"arity must be an integer, not {type(arity).__name__}")
    if not 1 <= arity <= MAX_ARITY:
        raise ValueError(f"arity must be from 1 to {MAX_ARITY}, not {arity}")
    check_twin(cpu)
    scalar = user_source.checked_statements(scalar, f"{name!r} snippet")
    if packed is not None:
        packed = user_source.checked_statements(packed, f"{name!r} packed snippet")
    loops = user_source.mentions_loop(scalar, packed or "")
    names = tuple(param.name for param, _ in parameters)
    return Op(
        name,
        _missing_kernel(name) if cpu is None else _numpy_kernel(name, cpu, arity, names),
        FLOATS,
        arity,
        tuple(param for param, _ in parameters),
        NanRule.OWN,
        cost=len(user_source.words_of(scalar)),
        loop_kinds="f" if loops else "",
        snippet=Snippet(scalar, packed, shader_only=cpu is None, loops=loops),
    )


def kernel_code(
    name: str,
    body: str,
    header: str,
    inputs: Sequence[str],
    outputs: Mapping[str, DTypeLike],
    params: Params,
) -> KernelCode:
    """Check the arguments of `register_kernel`, and build the kernel's record."""
    user_source.check_name(name, "a kernel")
    if isinstance(inputs, str) or not isinstance(inputs, Sequence):
        raise TypeError(f'inputs must be a tuple of names, such as ("image",), not {inputs!r}')
    if not isinstance(outputs, Mapping):
        raise TypeError(f'outputs must be a dict such as {{"y": gl.float32}}, not {outputs!r}')
    if len(inputs) > MAX_ARITY or not 1 <= len(outputs) <= MAX_OUTPUTS:
        raise ValueError(
            f"a kernel has up to {MAX_ARITY} inputs and 1 to {MAX_OUTPUTS} outputs, "
            f"not {len(inputs)} and {len(outputs)}"
        )
    for role, group in ("an input", inputs), ("an output", outputs):
        for each in group:
            user_source.check_variable(each, role, _TAKEN_IN_KERNELS)
    parameters = _parameters(params, f"shape|{_TAKEN_IN_KERNELS}")
    if sum(length or 1 for _, length in parameters) > MAX_NUMBERS:
        raise ValueError(f"the parameters hold more than {MAX_NUMBERS} numbers; pass a tensor")
    names = [*inputs, *outputs, *(param.name for param, _ in parameters)]
    if repeated := [each for each in names if names.count(each) > 1]:
        raise ValueError(f"{repeated[0]!r} is named twice among the inputs, outputs and params")
    header = user_source.checked_header(header, f"{name!r} header", names)
    own_names = {*names, *user_source.header_names(header)}
    body = user_source.checked_statements(body, f"{name!r} body", own_names)
    words = user_source.words_of(f"{header}\n{body}")
    if unassigned := [each for each in outputs if each not in words]:
        raise ValueError(f"the body of {name} never assigns the output {unassigned[0]!r}")
    return KernelCode(
        name,
        body,
        header,
        tuple(inputs),
        tuple((each, _output_dtype(each, dtype)) for each, dtype in outputs.items()),
        parameters,
        user_source.mentions_loop(header, body),
        len(words),
    )


def check_twin(cpu: object) -> None:
    if cpu is not None and not callable(cpu):
        raise TypeError(f"cpu must be a function, not {type(cpu).__name__}")


def twin_caller(
    function: Callable[..., Any], arity: int, params: Sequence[str], **more: Any
) -> Callable[[Sequence[Array], Sequence[Any]], Any]:
    """Make a function that calls the user's `cpu=` on inputs, parameters and the keywords `more`.

    Parameters are passed by name if `function` accepts those names, so their order cannot matter.
    """
    try:
        inspect.signature(function).bind(*range(arity), **dict.fromkeys(params), **more)
    except (TypeError, ValueError):
        return lambda inputs, values: function(*inputs, *values, **more)
    return lambda inputs, values: function(
        *inputs, **dict(zip(params, values, strict=True)), **more
    )


def missing_twin(name: str, needs: str, registrar: str) -> FallbackError:
    """Build the error for a user's kernel that has to run on NumPy but has no `cpu=`."""
    return FallbackError(
        f"{name} has no NumPy kernel, and cannot run as a shader here: that needs {needs}. "
        f"Pass cpu= to {registrar}"
    )


def _output_dtype(name: str, dtype: DTypeLike) -> DType:
    chosen = None if dtype is None else INT32 if dtype is int else as_dtype(dtype)
    if chosen is None or chosen.itemsize > 4:
        raise UnsupportedError(f"the output {name!r} must be at most 32 bits wide, not {chosen}")
    return chosen


def _parameters(params: Params, taken: str) -> tuple[UserParam, ...]:
    if isinstance(params, str) or not isinstance(params, Sequence | Mapping):
        raise TypeError(
            f'params must be a tuple of names, such as ("k",), or a dict of their types, such as '
            f'{{"k": int}}, not {params!r}'
        )
    for name in params:
        user_source.check_variable(name, "a parameter", taken)
        if list(params).count(name) > 1:
            raise ValueError(f"the parameter {name!r} is named twice")
    types = params if isinstance(params, Mapping) else dict.fromkeys(params, float)
    return tuple(_parameter(name, declared) for name, declared in types.items())


def _parameter(name: str, declared: object) -> UserParam:
    for length in (0, 2, 3, 4):
        if _declares(declared, float, length):
            return UserParam(Param(name), length)
        if _declares(declared, int, length):
            return UserParam(Param(name, dtype=INT32, encode=_Integer(name)), length)
    raise TypeError(
        f"the parameter {name!r} must be float, int, or a tuple of two to four of one of them, "
        f"not {declared!r}"
    )


def _declares(declared: object, kind: type, length: int) -> bool:
    if not length:
        return declared is kind
    return isinstance(declared, tuple) and [x is kind for x in declared] == [True] * length


@dataclass(frozen=True)
class _Integer:
    """A checker for an int parameter. Unlike closures, two of the same name compare equal."""

    name: str

    def __call__(self, value: Any) -> int:
        if not isinstance(value, int | np.integer | np.bool_):
            raise TypeError(f"{self.name} must be an integer, not {type(value).__name__}")
        if not -(2**31) <= int(value) < 2**31:
            raise OverflowError(f"{self.name}={value} does not fit a 32-bit int")
        return int(value)


def _missing_kernel(name: str) -> Callable[..., Array]:
    def kernel(*arguments: Array) -> Array:
        needs = "an OpenGL context, and float32 or float16 inputs"
        raise missing_twin(name, needs, "register_elementwise")

    return kernel


def _numpy_kernel(
    name: str, function: Callable[..., Any], arity: int, params: tuple[str, ...]
) -> Callable[..., Array]:
    """Wrap the user's `cpu=` function as an op's NumPy kernel, which checks its result."""
    call = twin_caller(function, arity, params)

    def kernel(*arguments: Array) -> Array:
        dtype = FLOAT32 if arguments[0].dtype == FLOAT16 else arguments[0].dtype
        shape = np.broadcast(*arguments).shape or (1,)
        # These views are read-only, so the function cannot change a tensor that it is given.
        inputs = [np.broadcast_to(np.asarray(x, dtype), shape) for x in arguments[:arity]]
        result = np.asarray(call(inputs, arguments[arity:]))
        if result.dtype.kind not in "biuf" or result.shape not in (shape, ()):
            raise TypeError(
                f"the cpu function of {name} must return one real number an element: for shape "
                f"{shape} it gave {result.dtype} of shape {result.shape}"
            )
        return result

    return kernel
