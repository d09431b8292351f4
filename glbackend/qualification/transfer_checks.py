"""Checks that uploads and downloads keep every byte, on each of their paths."""

from collections.abc import Iterator

import numpy as np

import glbackend as gl
from glbackend.core import dtypes
from glbackend.core.dtypes import Array, DType

TRANSFERRED = sorted(dtypes.ALL, key=lambda dtype: dtype.name)

_BYTES = (5 << 20) + 48  # more bands than there are buffers, and a last row that is not full
_STRIDE = 97  # of the elements that a shader picks, which are few enough for the plain path


def staging_always(backend: gl.Backend) -> gl.Backend:
    """Make `backend` send large transfers through mapped buffers, even on a software renderer."""
    device = backend._engine.worker.device
    profile = device.target.profile._replace(stages_transfers=True)
    device.target = device.target._replace(profile=profile)
    return backend


def is_staged(backend: gl.Backend, dtype: DType) -> bool:
    """Tell whether the mapped buffers passed their own check for `dtype`, and so are used."""
    device = backend._engine.worker.device
    try:
        return device.attempt(lambda: device.transfers.is_sound(dtype))
    finally:
        device.context.hand_back()


def random_bits(dtype: DType, nbytes: int, seed: int = 0) -> Array:
    bits = np.frombuffer(np.random.default_rng(seed).bytes(nbytes), np.uint8)
    return (bits & 1 if dtype.kind == "b" else bits).view(dtype)


def wrong_transfers(backend: gl.Backend, dtype: DType) -> list[str]:
    """Describe each transfer of `dtype` that changed an element."""
    faults = []
    for name, got, want in _transfers(backend, dtype):
        wrong = np.flatnonzero(got.ravel().view(np.uint8) != want.ravel().view(np.uint8))
        if wrong.size:
            at = wrong[0] // dtype.itemsize
            found = f"element {at} is {got.flat[at]!s} and not {want.flat[at]!s}"
            faults.append(f"{name}: {wrong.size:,} bytes are wrong; {found}")
    return faults


def _transfers(backend: gl.Backend, dtype: DType) -> Iterator[tuple[str, Array, Array]]:
    first, second = random_bits(dtype, _BYTES), random_bits(dtype, _BYTES, 1)
    turned = second[: second.size // 21 * 21].reshape(3, -1, 7).transpose(2, 0, 1)[::-1]
    # With no wait between them, so that a buffer that is used again too soon shows.
    tensors = [backend.asarray(array) for array in (first, turned)]
    yield "there and back", tensors[0].numpy(), first
    yield "a strided array", tensors[1].numpy(), turned
    # A shader may change a NaN's payload, or flush a subnormal.
    numbers = (first.view(np.uint8)[:: dtype.itemsize] % 7).astype(dtype)
    if dtype.kind == "c":
        numbers.imag = numbers.real + 1
    elif dtype.kind in "iu":
        numbers = first
    tensor = backend.asarray(numbers)
    yield "up and into a shader", tensor[::_STRIDE].numpy(), numbers[::_STRIDE]
    yield "from a shader and down", tensor[::-1].numpy(), numbers[::-1]
    picks = np.arange(1001, dtype=np.int32)[::-1] * _STRIDE
    picked = gl.take(tensor, backend.asarray(picks) + 1)
    yield "down with a check", picked.numpy(), numbers[picks + 1]
