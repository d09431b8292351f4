"""Times the trial kernel, to learn a device's rates and to choose between draws and dispatches.

Call these through `Device.unmetered`. Times are nanoseconds.
"""

from collections.abc import Callable
from time import perf_counter_ns

import numpy as np

from glbackend.core.driver_profile import Rates
from glbackend.core.dtypes import FLOAT32
from glbackend.core.errors import OutOfMemoryError, ShaderError
from glbackend.glsl.batches import Batch
from glbackend.glsl.trial import ELEMENTS_MOVED, INSTRUCTIONS_A_ROUND, lower_trial
from glbackend.gpu.commands import Commands

_TINY = 16  # elements, which take no time beside their launch
_SIZES = [1 << bits for bits in (12, 16, 18, 20, 22)]  # each is tried if the one before was quick
_TRANSFERRED = 1 << 20  # elements at most, in a timed transfer
_QUICK = 1_200_000  # a launch that takes longer is long enough to time
_SAMPLES = 3  # of each time, of which the least counts
_LAUNCHES_A_SAMPLE = 8  # if one is quick, so that the wait is a small part of the sample
_ROUNDS = (9, 65, 513)  # each is tried if arithmetic took too little of the time with the last
_LEAST_SHARE = 0.02  # of a time, that is left when its overheads are subtracted

_TYPICAL_ROUNDS = 4  # as much arithmetic as a fused activation
_COMPUTE_MARGIN = 1.2  # fragment shaders are the baseline, so compute has to win clearly


def _least_time(device: Commands, work: Callable[[], object]) -> float:
    times = []
    for _ in range(_SAMPLES):
        device.wait()
        start = perf_counter_ns()
        work()
        device.wait()
        times.append(perf_counter_ns() - start)
    return max(min(times), 1)


class _Trial:
    """The trial kernel's inputs. The device fills them itself, which is quicker than uploading."""

    def __init__(self, device: Commands, size: int) -> None:
        self.size = size
        self._device = device
        seed = device.upload(np.full(_TINY, 0.5, FLOAT32))
        fill = lower_trial(device.target, size, 1, _TINY)
        self._inputs = [device.run(fill, [seed, seed])[0] for _ in range(2)]

    def launch_time(self, rounds: int) -> float:
        device = self._device
        batch = device.bind(Batch(*lower_trial(device.target, self.size, rounds, self.size)))

        def launch(times: int) -> None:
            for _ in range(times):
                device.attempt(batch.launch, self._inputs, ())

        alone = _least_time(device, lambda: launch(1))
        if alone * _LAUNCHES_A_SAMPLE > 2 * _QUICK:
            return alone
        return _least_time(device, lambda: launch(_LAUNCHES_A_SAMPLE)) / _LAUNCHES_A_SAMPLE


def _transfer_times(device: Commands, size: int) -> tuple[float, float]:
    """Time an upload and a download of `size` floats."""
    array = np.full(size, 0.5, FLOAT32)
    upload = _least_time(device, lambda: device.upload(array))
    lease = device.upload(array)
    return upload, _least_time(device, lambda: device.download(lease, FLOAT32, size))


def _large_trial(device: Commands, rounds: int) -> tuple[_Trial, float]:
    """Find a trial large enough to keep the device busy, and return it with its launch's time."""
    for size in _SIZES:
        trial = _Trial(device, size)
        time = trial.launch_time(rounds)
        if time > _QUICK:
            break
    return trial, time


def measure_rates(device: Commands) -> Rates:
    """Measure the device's rates. The multiply-add's is inferred, which saves a compile."""
    launch = _Trial(device, _TINY).launch_time(1)
    _, wait = _transfer_times(device, _TINY)
    trial, light = _large_trial(device, 1)
    for rounds in _ROUNDS:
        heavy = trial.launch_time(rounds)
        if heavy > 1.5 * light:
            break
    a_round = _less(heavy, light) / (rounds - 1)
    instruction = a_round / (trial.size * INSTRUCTIONS_A_ROUND)
    moved = min(trial.size, _TRANSFERRED)
    upload, download = _transfer_times(device, moved)
    assumed, nbytes = device.target.profile.rates, moved * FLOAT32.itemsize
    return Rates(
        launch=launch,
        wait=wait,
        element=_less(light, launch + a_round) / (trial.size * ELEMENTS_MOVED),
        instruction=instruction,
        multiply_add=instruction * assumed.multiply_add / assumed.instruction,
        uploaded_byte=upload / nbytes,
        downloaded_byte=_less(download, wait) / nbytes,
    )


def _less(time: float, overhead: float) -> float:
    return max(time - overhead, time * _LEAST_SHARE)


def compute_is_faster(device: Commands) -> bool:
    """Test whether dispatches beat draws, as on data-centre GPUs, which have few rasterisers."""
    target = device.target
    try:
        device.target = target._replace(compute=False)
        trial, drawn = _large_trial(device, _TYPICAL_ROUNDS)
        device.target = target._replace(compute=True)
        return trial.launch_time(_TYPICAL_ROUNDS) * _COMPUTE_MARGIN < drawn
    except (OutOfMemoryError, ShaderError):
        return False
    finally:
        device.target = target
