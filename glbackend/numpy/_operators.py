"""Puts the array's operators and methods behind the boundary between a user's code and ours."""

from glbackend.numpy._boundary import public

_BINARY = (
    *("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"),
    *("and", "or", "xor", "lshift", "rshift"),
)
_OTHERS = (
    *("lt", "le", "gt", "ge", "eq", "ne", "neg", "pos", "abs", "invert", "divmod", "rdivmod"),
    *("getitem", "setitem", "contains"),
)
_METHODS = (
    *("all", "any", "argmax", "argmin", "max", "min", "mean", "prod", "sum", "std", "var"),
    *("byteswap", "fill", "item", "partition", "sort"),
)


def make_public(kind: type) -> None:
    operators = [*_OTHERS, *(prefix + name for name in _BINARY for prefix in ("", "r", "i"))]
    for name in (*_METHODS, *(f"__{name}__" for name in operators)):
        setattr(kind, name, public(getattr(kind, name)))
