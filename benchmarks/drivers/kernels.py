"""The machine code of a few typical kernels. It runs under a stand-in driver."""

import numpy as np

import glbackend as gl
from benchmarks.drivers.compiler import Code, compiled_code
from benchmarks.tables import table
from benchmarks.workloads import gelu, normal, stencil

# Each one's launch, and its function of two matrices and a row.
_KERNELS = {
    "`x + y`": ("fragment", lambda x, y, row: x + y),
    "`x * row + 1`": ("fragment", lambda x, y, row: x * row + 1),
    "five-point stencil": ("fragment", lambda x, y, row: stencil(gl, x)),
    "GELU": ("fragment", lambda x, y, row: gelu(gl, x)),
    "row sums": ("fragment", lambda x, y, row: gl.sum(x, axis=1)),
    "fragment matmul": ("fragment", lambda x, y, row: x @ y),
    "compute matmul": ("compute", lambda x, y, row: x @ y),
}

_TURNS = 8  # of a shared tile's inner loop, for each round of fetches


def multiply_add_shares(code: Code) -> tuple[float, float]:
    """Give their share of all instructions in a product's inner loop, and in the loop around it."""
    labels = {x.rstrip(":"): at for at, x in enumerate(code.listing) if x.startswith("BB")}
    loops = []
    for end, line in enumerate(code.listing):
        if "branch" in line and (first := labels[line.split()[1].removeprefix(".L")]) < end:
            body = [x for x in code.listing[first : end + 1] if not x.startswith("BB")]
            loops.append((sum(x.startswith(("v_fma", "v_mac")) for x in body), len(body)))
    most = max(loops)[0]
    inner, *_, outer = sorted(length for count, length in loops if count == most)
    return most / inner, _TURNS * most / (outer + (_TURNS - 1) * inner)


def _print_large_matmul() -> None:
    with compiled_code() as codes:
        backend = gl.Backend("gl", strict=True, launch="compute")
        x = backend.asarray(np.zeros((4096, 4096), np.float32))
        gl.realize(x @ x)
    backend.close()
    inner, whole = multiply_add_shares(codes[-1])
    print(
        f"\n4096³ matmul: multiply-adds are {inner:.0%} of the inner loop's instructions, and "
        f"{whole:.0%} with the fetches and barriers around it. "
        f"{codes[-1].registers} registers, {codes[-1].spills} spilled."
    )


def main() -> None:
    rows = []
    for name, (launch, function) in _KERNELS.items():
        with compiled_code() as codes:
            backend = gl.Backend("gl", strict=True, launch=launch)
            inputs = [backend.asarray(normal(*shape)) for shape in [(1024, 1024)] * 2 + [(1024,)]]
            codes.clear()  # of the self-check
            gl.realize(function(*inputs))
        renderer = backend.renderer
        backend.close()
        code = max(codes, key=lambda code: code.instructions)
        rows.append([name, code.instructions, code.registers, code.spills, code.scratch])
    kind = "vector instructions" if "radeonsi" in renderer else "instructions"
    print("Each kernel's longest shader. Elementwise ones compute one texel, of four elements.\n")
    print(table(["kernel", kind, "registers", "spilled", "scratch bytes"], rows))
    if "radeonsi" in renderer:
        _print_large_matmul()


if __name__ == "__main__":
    main()
