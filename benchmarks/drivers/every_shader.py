"""Compiles every kind of shader under a stand-in driver, and fails on an error or a spill.

The shaders come from public calls: those of `python -m glbackend --full`, the two networks
and a decoder.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

import glbackend as gl
from benchmarks import bare
from benchmarks.drivers.compiler import Code, compiled_code
from benchmarks.namespaces import for_glbackend
from benchmarks.networks import NETWORKS
from benchmarks.tables import table
from benchmarks.workloads import Workload
from glbackend.onnx.caches import Caches, attend_cached
from glbackend.qualification.kernel_cases import KERNEL_CASES, pictures
from glbackend.qualification.op_cases import Case, cases, wide_cases
from glbackend.qualification.progress import with_progress

_KERNEL_FILES = Path(gl.__file__).resolve().parents[1] / "shaders" / "kernels"
# A browser's, and llvmpipe's.
_FOR_OTHER_DRIVERS = {
    "webgl_main.glsl",
    "picture_in.glsl",
    "picture_out.glsl",
    "product_threads.glsl",
    "attention_threads.glsl",
}
_BACKENDS = {
    "fragment": {"launch": "fragment"},
    "compute": {"launch": "compute"},
    "auto": {},  # which starts with a trial of both
    "scalar fragment": {"launch": "fragment", "packed": False},
    "scalar compute": {"launch": "compute", "packed": False},
    "no doubles": {"launch": "fragment"},  # for the filters that then emulate them
}

# 400 values are alive at once, and a thread has 256 registers.
_SPILLER = (
    "".join(f"vec4 v{n} = texelFetch(xs, ivec2(x.xy) + {n}, 0); x += v{n};" for n in range(100))
    + "".join(f"x = x * v{n} + y;" for n in range(100))
    + "result = x;"
)


def _run_op(case: Case, backend: gl.Backend) -> None:
    inputs = [np.ones(9, dtype) for dtype in case.input_dtypes]
    gl.realize(case.record(backend, inputs, case.keywords[0]))


def _run_network(network: Workload, backend: gl.Backend) -> None:
    function = network.bound_to(for_glbackend(backend, jit=True))
    gl.realize(function(*map(backend.asarray, network.inputs(network.only_size))))


def _run_cached_attention(backend: gl.Backend) -> None:
    """Run one layer's attention as a decoder does for a token."""
    caches, angles = Caches(backend, 512), [backend.asarray(np.ones((1, 1, 32), np.float32))] * 2
    packed, start = backend.asarray(np.ones((1, 1, 960), np.float32)), backend.asarray(np.int32(3))
    sizes = {"num_heads": 9, "kv_num_heads": 3}
    with backend:
        gl.realize(
            attend_cached(caches, "", start, packed, None, None, *angles, None, None, **sizes)
        )


def _label_by_contours(backend: gl.Backend) -> None:
    """Label a picture as a driver with no atomics does."""
    with patch("glbackend.ndimage.regions.MAX_LINKS", 0):
        gl.ndimage.label(backend.asarray(np.ones((9, 9), bool)))


def _calls(kind: str) -> Iterator[tuple[str, Callable[[gl.Backend], object]]]:
    if kind == "no doubles":
        yield from ((case.name, case.run) for case in pictures.CASES)
        return
    # Wide ops are slow to compile, and need the most registers when they are packed.
    ops = cases() + (wide_cases() if kind in ("fragment", "compute") else [])
    yield from ((str(case), partial(_run_op, case)) for case in ops)
    yield from ((case.name, case.run) for case in KERNEL_CASES)
    yield from ((network.name, partial(_run_network, network)) for network in NETWORKS)
    yield "a decoder's attention", _run_cached_attention
    yield "labels by contours", _label_by_contours


def _open(kind: str) -> gl.Backend:
    without = patch("glbackend.gpu.device.doubles_pass", lambda device: False)
    with without if kind == "no doubles" else nullcontext():
        return gl.Backend("gl", strict=True, **_BACKENDS[kind])


def _compile_all(kind: str, faults: list[str]) -> list[tuple[str, Code]]:
    """Each shader's code, with the name of the first call that needed it."""
    named = []
    # Every download is zeros, and a mask that chose nothing would need no shader.
    half = patch("glbackend.array.masks._count", lambda engine, mask: mask.size // 2)
    with half, compiled_code() as codes:
        backend = _open(kind)
        is_amd = "radeonsi" in backend.renderer
        named += [("opening", code) for code in codes]
        for name, call in with_progress(list(_calls(kind)), lambda item: f"{kind}: {item[0]}"):
            codes.clear()
            before = backend.stats().compiles
            try:
                call(backend)
            except gl.ShaderError as error:
                faults.append(f"{kind}, {name}: {error!s:.400}")
            # nouveau links a shader that it could not translate, and then only stays silent.
            if not is_amd and len(codes) < backend.stats().compiles - before:
                faults.append(f"{kind}, {name}: the driver made no machine code")
            named += [(name, code) for code in codes]
        backend.close()
        if is_amd:
            faults += [f"{kind}, {name}: {c.spills} spills" for name, c in named if c.spills]
    return named


def _sees_spills() -> bool:
    """False if AMD's driver has changed how it reports them, which would pass every shader."""
    with compiled_code() as codes:
        context = bare.open_context()
        bare.BareElementwise(context, _SPILLER, [np.ones(1024, np.float32)] * 2)
    return codes[0].spills > 0 or "radeonsi" not in context.info["GL_RENDERER"]


def main() -> int:
    opened: set[str] = set()
    sys.addaudithook(lambda event, details: event == "open" and opened.add(str(details[0])))
    rows, faults = [], []
    for kind in _BACKENDS:
        named = _compile_all(kind, faults)
        name, widest = max(named, key=lambda item: item[1].registers)
        spilling = sum(code.spills > 0 for _, code in named)
        with_scratch = sum(code.scratch > 0 for _, code in named)
        rows.append([kind, len(named), f"{widest.registers} ({name})", spilling, with_scratch])
    if not _sees_spills():
        faults.append("a shader that must spill was not seen to")
    for path in sorted(_KERNEL_FILES.iterdir()):
        if str(path) not in opened and path.name not in _FOR_OTHER_DRIVERS:
            faults.append(f"nothing used {path.name}: add a call to qualification/kernel_cases/")
    print(table(["launch", "shaders", "most registers", "that spill", "that use scratch"], rows))
    for fault in faults:
        print(f"FAILED {fault}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
