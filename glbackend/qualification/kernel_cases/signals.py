"""The kernel cases of random draws and of Fourier transforms."""

from functools import partial
from typing import Any

import glbackend as gl
from glbackend.numpy.random import Generator
from glbackend.qualification.kernel_checks import KernelCase, RandomInput


def _generator(xp: Any) -> Generator:
    """Make a generator. NumPy has other streams, so the reference draws on our NumPy kernels."""
    return Generator(1, device=None if xp is gl else gl.Backend("cpu"))


def _bits(xp: Any) -> Any:
    rng = _generator(xp)
    narrow = rng.integers(-5, 1000, (31, 33), gl.int32).T
    return rng.random(1001, gl.float32), narrow, rng.integers(2**40, size=9)


def _normals(dtype: str, xp: Any, loc: Any) -> Any:
    rng = _generator(xp)
    return rng.standard_normal(1001, dtype), rng.normal(loc, 2, 1001, dtype=dtype)[::-3]


def _rejections(xp: Any, sizes: Any) -> Any:
    rng = _generator(xp)
    return rng.gamma(sizes / 8), rng.poisson(sizes), rng.binomial(300, sizes / 50)


def _transforms(dtype: str, tolerance: float) -> list[KernelCase]:
    calls = [
        ("long fft", lambda xp, x: xp.fft.ifft(xp.fft.fft(x)), (5 * 8 * 16**3,)),
        ("short fft", lambda xp, x: xp.fft.fftn(x), (11, 256)),
        ("prime fft", lambda xp, x: xp.fft.fft(x, axis=0), (131, 259)),
        ("real fft", lambda xp, x: xp.fft.irfftn(xp.fft.rfftn(x)), (128, 256)),
    ]
    return [
        KernelCase(f"{dtype} {name}", call, (RandomInput(shape, dtype),), tolerance)
        for name, call, shape in calls
    ]


CASES = [
    KernelCase("random bits", _bits, (), 0),
    KernelCase("random float32 normals", partial(_normals, "f4"), (RandomInput((1001,)),), 4e-6),
    KernelCase(
        "random float64 normals", partial(_normals, "f8"), (RandomInput((1001,), "float64"),), 1e-14
    ),
    KernelCase(
        "random by rejection", _rejections, (RandomInput((1001,), "float64", 0, 50),), 1e-13
    ),
    *_transforms("float32", 4e-6),
    *_transforms("float64", 1e-14),
]
