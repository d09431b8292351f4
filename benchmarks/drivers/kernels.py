"""The machine code of a few typical kernels. It runs under a stand-in driver."""

import glbackend as gl
from benchmarks.drivers.compiler import compiled_code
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


if __name__ == "__main__":
    main()
