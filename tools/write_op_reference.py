"""Writes docs/reference/ops.md from the ops' records and their functions' docstrings.

Run it from the repository's root: python -m tools.write_op_reference
"""

import glbackend as gl
from glbackend.api.op_notes import dtype_names, error_bound
from glbackend.core import dtypes
from glbackend.ops import OPS, Op
from glbackend.ops.gaussian import GELU_TANH
from tools.pages import REFERENCE, heading, signature, summary, table

PAGE = REFERENCE / "ops.md"

INTRODUCTION = """\
Each op is a function of `glbackend`, and `backend.run(name, ...)` finds it by name. Inputs
broadcast and promote, and may be Python scalars. Special cases are those of the Array API standard,
and otherwise NumPy's: integers wrap, and `x // 0` and `x % 0` are 0.

- **Dtypes** are those that the op computes in. An op with only floats takes integers as float32,
  and 64-bit ones as float64. float16 is computed in float32 and rounded after each op. float64 and
  complex128 run on shaders where [the driver has doubles](drivers.md).
- **Bound** is the largest float32 error against float64, over all normal inputs and results, for
  shaders and NumPy kernels alike. "exact" means correctly rounded. Integer results are always
  exact. Arithmetic may treat [subnormals](accuracy.md#subnormals) as zero. A float64 shader has the
  same bound in its own ULP. [accuracy.md](accuracy.md) has the complex bounds and the measured
  errors.
- **NaN** is what a NaN input gives. Where an op of one float32 "returns it", a shader keeps its
  very bits.
"""

NOTES = """\
`gl.lut(x, table)` is `table[x]`, for uint8 `x` and a table of 256 entries. It fuses like the rest.

## Changing dtype

| from float to integer | 2.5 | -2.9 | 300, to uint8 | NaN or 1e10, to int32 |
| --- | --- | --- | --- | --- |
| `astype` truncates and wraps, as x86-64 does | 2 | -2 | 44 | -2³¹ |
| `convert` rounds and saturates | 2 | -3 | 255 | 0 or 2³¹ - 1 |

`convert` saturates between integer dtypes too, and to any other dtype it is `astype`.

## Ties

`q_shr` and `q_scale` round to nearest. `ties` decides exact halves only.

| exact value | `"zero"` | `"away"` | `"minus_inf"` | `"plus_inf"` | `"even"` | `"odd"` |
| --- | --- | --- | --- | --- | --- | --- |
| 1.5 | 1 | 2 | 1 | 2 | 2 | 1 |
| -62.5 | -62 | -63 | -63 | -62 | -62 | -63 |
"""


def described(op: Op) -> tuple[str, str]:
    """Say how the op is called, and what it computes."""
    if op is GELU_TANH:  # the one op that has no function of its own
        return f'backend.run("{op.name}", x)', 'The same as `gelu(x, approximate="tanh")`.'
    function = getattr(gl, op.name)
    return op.name + signature(function), summary(function)


def row(op: Op) -> list[str]:
    call, result = described(op)
    takes = dtype_names(op.dtypes)
    if op.takes_dtype:
        takes += f" → {dtype_names(op.takes_dtype)}"
    nan = op.nan.value if op.dtypes & dtypes.FLOATS else ""
    return [f"`{call}`", result, takes, error_bound(op), nan]


def page() -> str:
    rows = [row(op) for _, op in sorted(OPS.items()) if op.snippet is None]
    ops = table(["op", "what it does", "dtypes", "bound", "NaN"], rows)
    return "\n".join(
        [heading("Elementwise ops", "write_op_reference"), INTRODUCTION, ops, "", NOTES]
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
