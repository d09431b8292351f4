"""Times the trial kernel, to choose between draws and dispatches.

Call it inside `Device.unmetered`, so that it is neither counted nor held to the user's limits.
"""

from collections.abc import Callable
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np

from glbackend.core.dtypes import FLOAT32
from glbackend.core.errors import OutOfMemoryError, ShaderError
from glbackend.glsl.trial import lower_trial

if TYPE_CHECKING:
    from glbackend.gpu.device import Device

_SIZES = (1 << 14, 1 << 18, 1 << 20, 1 << 22)  # each is tried if the one before was quick
_QUICK = 0.001  # seconds
_SAMPLES = 3
_LAUNCHES_A_SAMPLE = 4  # so that the wait is a small part of it

_TYPICAL_ROUNDS = 4  # as much arithmetic as a fused activation
_COMPUTE_MARGIN = 1.2  # fragment shaders are the baseline, so compute has to win clearly


class _Trial:
    """The trial kernel's inputs, on a device."""

    def __init__(self, device: "Device", size: int) -> None:
        self.size = size
        self._device = device
        self._array = np.full(size, 0.5, FLOAT32)
        self._inputs = [device.upload(self._array) for _ in range(2)]

    def seconds(self, rounds: int) -> float:
        """The time of one launch among several."""
        lowered = lower_trial(self._device.target, self.size, rounds)

        def launch(times: int) -> None:
            for _ in range(times):
                self._device.run(lowered, self._inputs)

        launch(1)  # which may compile, and touches the output's memory
        times = 1 if self._fastest(lambda: launch(1), 1) > _QUICK else _LAUNCHES_A_SAMPLE
        return self._fastest(lambda: launch(times), _SAMPLES) / times

    def _fastest(self, work: Callable[[], object], samples: int) -> float:
        times = []
        for _ in range(samples):
            self._device.wait()
            start = perf_counter()
            work()
            self._device.wait()
            times.append(perf_counter() - start)
        return min(times)


def _large_trial(device: "Device", rounds: int) -> tuple[_Trial, float]:
    """A trial that is large enough to keep this device busy, and its seconds."""
    for size in _SIZES:
        trial = _Trial(device, size)
        seconds = trial.seconds(rounds)
        if seconds > _QUICK:
            break
    return trial, seconds


def compute_is_faster(device: "Device") -> bool:
    """Whether dispatches beat draws. Data-centre GPUs have few rasterisers; others draw best."""
    target = device.target
    try:
        device.target = target._replace(compute=False)
        trial, drawn = _large_trial(device, _TYPICAL_ROUNDS)
        device.target = target._replace(compute=True)
        return trial.seconds(_TYPICAL_ROUNDS) * _COMPUTE_MARGIN < drawn
    except (OutOfMemoryError, ShaderError):
        return False
    finally:
        device.target = target
