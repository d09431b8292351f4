"""What uploads and downloads cost the host. It runs under a stand-in driver."""

import inspect
import sys
from functools import partial

import moderngl
import numpy as np

import glbackend as gl
from benchmarks.drivers.host_time import least_seconds
from benchmarks.tables import rounded, table

_BYTES = 64 << 20
_LAYERS = 14


def _stop_zeroing_downloads() -> None:
    """Take that extra pass over each array out of the time."""
    moderngl.Framebuffer.read_into = inspect.unwrap(moderngl.Framebuffer.read_into)
    if staging := sys.modules.get("glbackend.gpu.staging"):
        staging.MappedBuffer.read = inspect.unwrap(staging.MappedBuffer.read)


def _downloads_for_a_token(backend: gl.Backend) -> int:
    """Count them for a step that looks up a token, and a position in each layer's own table."""

    @gl.jit
    def step(tables, token, position):
        x = gl.take(tables[0], token, axis=0)
        for rows in tables[1:]:
            x = x + gl.take(rows, position, axis=0)
        return gl.argmax(x @ tables[0].T)

    tables = [backend.asarray(np.ones((100 + at, 64), np.float32)) for at in range(_LAYERS + 1)]
    index = backend.asarray(np.zeros(1, np.int32))
    before = backend.stats().downloads
    int(step(tables, index, index + 1))
    return backend.stats().downloads - before


def main() -> None:
    backend = gl.Backend("gl", strict=True, launch="compute")
    downloads = _downloads_for_a_token(backend)
    _stop_zeroing_downloads()
    source, target = np.ones(_BYTES, np.uint8), np.ones(_BYTES, np.uint8)
    arrays = {name: source.view(name) for name in ("float32", "float64", "complex128")}
    arrays["float32, every other row"] = np.ones((2, _BYTES // 4), "f4").reshape(-1, 4096)[::2]
    cases = {name: (array, backend.asarray(array)) for name, array in arrays.items()}
    cases["default integers, held in 32 bits"] = None, gl.arange(_BYTES // 8, device=backend)
    rows = []
    for name, (array, tensor) in cases.items():
        calls = [partial(np.copyto, target, source), tensor.numpy]
        if array is not None:
            calls.append(lambda array=array: gl.realize(backend.asarray(array)))
        copy, down, *up = least_seconds(*calls)
        rows.append([name, rounded(up[0] / copy, 2) if up else "", rounded(down / copy, 2)])
    print("The host's processor time, in plain copies of the same 64 MiB.\n")
    print(table(["array", "upload", "download"], rows))
    print(f"\nDownloads to read a token that carries {_LAYERS + 1} checks: {downloads}")


if __name__ == "__main__":
    main()
