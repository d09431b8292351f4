"""Sweeps float32 bit patterns through each float op, and prints its worst error in ULP and where.

With --dtype it measures float64 or complex ops against mpmath instead.
Exits with status 1 if an op is past its bound. docs/reference/accuracy.md describes the method.
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1]))  # for `benchmarks`, when run as a script

import glbackend as gl
from benchmarks import precise
from glbackend.core.dtypes import FLOAT32, Array
from glbackend.ops import Op
from glbackend.qualification.op_cases import BUILT_IN, Case, wide_cases
from glbackend.qualification.references import IN_OWN_DTYPE, REFERENCES, may_flush
from glbackend.qualification.samples import special_values
from glbackend.qualification.ulp import ulp_error

CHUNK = 2**18
PRECISE_CHUNK = 2**14

_SAME_NAME = "exp log log2 sqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
DRIVER_FUNCTIONS = {
    **{name: f"{name}(x0)" for name in _SAME_NAME.split()},
    "rsqrt": "inversesqrt(x0)",
    "reciprocal": "1.0 / x0",
    "divide": "x0 / x1",
    "remainder": "mod(x0, x1)",
    "pow": "pow(x0, x1)",
    "atan2": "atan(x0, x1)",
}


@dataclass
class Worst:
    """The largest error seen so far, and the inputs that gave it."""

    error: float = 0
    inputs: tuple[np.generic, ...] = ()

    def update(self, errors: Array, inputs: list[Array]) -> None:
        position = errors.argmax()
        if errors[position] > self.error:
            self.error = float(errors[position])
            self.inputs = tuple(column[position] for column in inputs)

    def __str__(self) -> str:
        error = f"{self.error:.2f}" if self.error < 1000 else f"{self.error:.1e}"
        return f"{error:>8}  {', '.join(map(str, self.inputs)):<31}"


def float_ops() -> dict[str, Op]:
    """The ops from float32 inputs to a float32 result."""
    return {
        op.name: op
        for op in BUILT_IN
        if FLOAT32 in op.dtypes
        and not (op.conditions or op.takes_dtype)
        and (op.result is None or op.result(FLOAT32) == FLOAT32)
    }


def bounded_cases(dtype: str) -> dict[str, Case]:
    """The ops that have a shader and an error bound in a wide dtype."""
    return {c.op.name: c for c in wide_cases() if c.dtype == dtype and precise.bound(c)}


def random_patterns(count: int, rng: np.random.Generator) -> Array:
    return rng.integers(0, 2**32, count, np.uint32).view(np.float32)


def partners(op: Op, first: Array, rng: np.random.Generator) -> Array:
    """Further arguments for `first`: random patterns alone would nearly always dwarf it."""
    count = first.size
    choices = [
        random_patterns(count, rng),
        first * rng.choice([-1, 1], count) * np.exp2(rng.normal(0, 4, count)),
        rng.integers(-40, 41, count) / 2,
    ]
    if op.name == "pow":  # exponents that spread the result over the whole range
        choices += [rng.uniform(-128, 130, count) / np.log2(np.abs(first))] * 3
    return np.choose(rng.integers(0, len(choices), count), choices).astype(np.float32)


def input_chunks(op: Op, bits: int) -> Iterator[list[Array]]:
    """The special values, then one pattern from each of 2^bits equal runs of patterns."""
    rng = np.random.default_rng(0)
    specials = special_values(FLOAT32, edges=op.arity < 3)
    yield [grid.ravel() for grid in np.meshgrid(*[specials] * op.arity)]
    stride = 2 ** (32 - bits)
    for start in range(0, 2**bits, CHUNK):
        runs = np.arange(start, min(start + CHUNK, 2**bits), dtype=np.uint32)
        first = (runs * stride + rng.integers(0, stride, runs.size, np.uint32)).view(np.float32)
        if op.arity > 1:
            # Pairs are too many to sweep, so a third of them go where such ops are hardest.
            first[::3] = rng.normal(1, np.exp2(rng.uniform(-12, 4, first[::3].size)))
        yield [first, *(partners(op, first, rng) for _ in range(op.arity - 1))]


def bounded_inputs(x: Array, flushes: bool) -> Array:
    """Quiet the NaNs, and zero the subnormals if the op's bound leaves them out."""
    return x * (np.abs(x) >= np.finfo(np.float32).smallest_normal * flushes)


def measure(backend: gl.Backend, op: Op, bits: int, compare: bool) -> tuple[Worst, Worst | None]:
    """The worst error of `op`, and if asked that of the driver's function, where there is one."""
    reference = REFERENCES[op.name]
    reference_dtype = np.float32 if op.name in IN_OWN_DTYPE else np.float64
    params = {param.name: float(np.float32(param.default)) for param in op.params}
    driver = None
    if compare and op.name in DRIVER_FUNCTIONS:
        statement = f"y = {DRIVER_FUNCTIONS[op.name]};"
        driver = gl.register_elementwise(
            f"driver_{op.name}", statement, arity=op.arity, packed=statement, cpu=op.cpu
        )

    ours, theirs, flushes = Worst(), Worst(), may_flush(op.name, FLOAT32)
    for chunk in input_chunks(op, bits):
        inputs = [bounded_inputs(column, flushes) for column in chunk]
        want = reference(*(column.astype(reference_dtype) for column in inputs), **params)
        tensors = [backend.asarray(column) for column in inputs]
        got = backend.run(op.name, *tensors).numpy()
        errors = ulp_error(got, want, flushes)
        if op.absolute:
            errors[(np.abs(got - want) <= op.absolute) & (errors > op.ulp)] = op.ulp
        ours.update(errors, inputs)
        if driver:
            # Special cases are left out for the driver, since GLSL leaves most of them undefined.
            sizes = np.abs([want, *inputs])
            ordinary = (np.isfinite(sizes) & (sizes >= np.finfo(FLOAT32).tiny)).all(axis=0)
            errors = ulp_error(driver(*tensors).numpy(), want)
            theirs.update(np.where(ordinary & np.isfinite(errors), errors, 0), inputs)
    return ours, theirs if driver else None


def measure_precisely(backend: gl.Backend, case: Case, bits: int) -> Worst:
    """The worst error of a wide op, over 2^bits inputs."""
    worst, rng = Worst(), np.random.default_rng(0)
    keywords = {param.name: param.default for param in case.op.params}
    for _ in range(max(2**bits // PRECISE_CHUNK, 1)):
        inputs = precise.hard_inputs(case, min(2**bits, PRECISE_CHUNK), rng)
        got = case.record(backend, inputs, keywords).numpy()
        worst.update(precise.truth(case, inputs, keywords).errors(got), inputs)
    return worst


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", metavar="OP", help="the ops to sweep (default: all)")
    parser.add_argument(
        "--bits",
        type=int,
        choices=range(8, 33),
        metavar="N",
        help="sweep 2^N patterns an op: 24 by default, or 16 against mpmath; 32 is every float32",
    )
    parser.add_argument(
        "--dtype", default="float32", choices=["float32", "float64", "complex64", "complex128"]
    )
    parser.add_argument("--mode", choices=["gl", "cpu"], default="gl", help="which kernels to run")
    args = parser.parse_args()
    is_wide = args.dtype != "float32"
    ops = bounded_cases(args.dtype) if is_wide else float_ops()
    args.bits = args.bits or (16 if is_wide else 24)
    if unknown := [name for name in args.ops if name not in ops]:
        parser.error(
            f"no {args.dtype} op is named {', '.join(unknown)}; choose from {', '.join(ops)}"
        )
    try:
        backend = gl.Backend(args.mode, strict=args.mode == "gl")
    except gl.ContextError as error:
        parser.exit(2, f"{error}\n")

    print(f"{backend.renderer or 'NumPy kernels'}, 2^{args.bits} patterns an op, errors in ULP")
    heading = f"{'op':<16}{'bound':>6}{'worst':>8}  at"
    print(heading if is_wide else f"{heading:<63}{'driver':>8}  at")
    failed = []
    for name in args.ops or ops:
        with np.errstate(all="ignore"):
            if is_wide:
                ours, theirs = measure_precisely(backend, ops[name], args.bits), None
                bound = precise.bound(ops[name])
            else:
                ours, theirs = measure(backend, ops[name], args.bits, compare=args.mode == "gl")
                bound = ops[name].ulp or 0.5  # correct rounding is up to half a step off
        print(f"{name:<16}{bound:>6}{ours}{theirs or ''}".rstrip(), flush=True)
        if ours.error > bound:
            failed.append(name)
    if failed:
        print(f"past the bound: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
