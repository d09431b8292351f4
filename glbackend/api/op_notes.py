"""Words an op's dtypes, accuracy and errors from its record, for `help()` and the reference."""

from inspect import cleandoc

from glbackend.core import dtypes
from glbackend.core.dtypes import DType
from glbackend.ops.record import NanRule, Op

_GROUPS = {
    "all": dtypes.ALL,
    "bool": dtypes.BOOLS,
    "integer": dtypes.INTEGERS,
    "float": dtypes.FLOATS,
    "complex": dtypes.COMPLEXES,
}
_RAISES = "\n\nRaises:\n"
_ONE_INPUT = "It works on each element of a tensor, a NumPy array or a Python number."
_SEVERAL_INPUTS = "The inputs are tensors, NumPy arrays or numbers. They broadcast and promote."


def dtype_names(choices: frozenset[DType]) -> str:
    """List dtypes in words, naming a whole kind where all of it is there."""
    names = []
    for name, group in _GROUPS.items():
        if group <= choices:
            names.append(name)
            choices -= group
    rest = sorted(choices, key=lambda dtype: (dtype.kind, dtype.itemsize))
    return ", ".join([*names, *map(str, rest)])


def error_bound(op: Op) -> str:
    """Word the bound on the error of a float32 result."""
    bound = f"{op.ulp:g} ULP" if op.ulp else "exact"
    return f"{bound}, or {op.absolute:.2g} absolute" if op.absolute else bound


def with_notes(docstring: str, op: Op) -> str:
    """Add what the record says to the docstring of the op's function."""
    text, _, own_errors = cleandoc(docstring).partition(_RAISES)
    notes = [_SEVERAL_INPUTS if op.arity > 1 else _ONE_INPUT, f"Dtypes: {dtype_names(op.dtypes)}."]
    if op.dtypes <= dtypes.INEXACT:
        notes[-1] += " Bools and integers are taken as float32, or as float64 for 64-bit data."
    if op.ulp:
        notes.append(f"Largest error in float32: {error_bound(op)}.")
    if op.dtypes & dtypes.FLOATS and op.nan is not NanRule.OWN:
        rule = NanRule.ARITHMETIC if op.nan is NanRule.PROPAGATE else op.nan
        notes.append(f"A NaN input {rule.value}.")
    errors = own_errors.splitlines()
    if op.dtypes not in (dtypes.ALL, dtypes.INEXACT):
        errors.append("    TypeError: the op does not take that dtype.")
    if op.arity > 1:
        errors.append("    ValueError: the shapes do not broadcast, or the backends differ.")
    return "\n".join([text, "", *notes]) + (_RAISES + "\n".join(errors) if errors else "")
