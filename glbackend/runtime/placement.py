"""Chooses where mode "auto" runs a plan: where it should finish first, transfers included.

A transfer that one run does not repay may be repaid by several. So we add up the time lost by
leaving data where it is, and move it once that covers the transfer. A buffer's *credit* is that
lost time as a share of the transfer, from 0 to 1, and a run's results inherit it.
docs/reference/performance.md states the rule. Times are nanoseconds.
"""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from glbackend.core.driver_profile import GPU, Rates
from glbackend.core.errors import ContextError, ShaderError
from glbackend.graph.nodes import Buffer
from glbackend.runtime import host_rates
from glbackend.runtime.costs import Cost, Speeds, plan_cost
from glbackend.runtime.plans import Plan

if TYPE_CHECKING:
    from glbackend.gpu.device import Device

_WORTH_MEASURING = 20e6  # of work on NumPy, so that a small program never pays for the trials
_LARGE_SHARE = 1 / 8  # of the largest input's transfer, from which an input counts as large

_measured: dict[Hashable, Rates] = {}  # by renderer and settings


class Estimate(NamedTuple):
    """A plan's time on each side, with the share of each transfer that credit does not cover."""

    shader: float
    numpy: float
    work: float  # on the side that it prefers
    repaid: float = 0.0  # the share of the other side's transfers that its speed would have repaid
    moving: Sequence[tuple[int, float]] = ()  # those transfers, as in `Cost`

    @property
    def prefers_shader(self) -> bool:
        return self.shader < self.numpy

    def __str__(self) -> str:
        return f"estimated {self.shader / 1e6:.3g} ms as shaders, {self.numpy / 1e6:.3g} on NumPy"


class Placement(NamedTuple):
    """Where one run goes, and the credit that its results inherit."""

    with_shaders: bool
    credit: float = 0.0


ON_NUMPY, WITH_SHADERS = Placement(False), Placement(True)


class _LastEstimate(NamedTuple):
    """A plan's last estimate, which holds until an input moves or its credit changes."""

    basis: list[object]
    estimate: Estimate
    settled: Placement | None  # if a run changes no credit


class Placer:
    """One engine's chooser of sides. It assumes typical speeds until a choice first matters."""

    def __init__(self, device: "Device | None", mode: str) -> None:
        self._device = device
        self._needs_shaders = mode == "gl"
        rates = (GPU if device is None else device.target.profile).rates
        self._speeds = Speeds(rates, host_rates.ASSUMED)
        self._has_measured = False
        self._work_done = 0.0

    def only_place(self, plan: Plan) -> Placement | None:
        """Return the side on which `plan` must always run, or None if there is a choice."""
        if self._device is None or (plan.flushes_doubles and not self._needs_shaders):
            return ON_NUMPY
        return WITH_SHADERS if self._needs_shaders else None

    def can_retreat(self, plan: Plan) -> bool:
        """Tell whether a plan whose shaders failed may run on NumPy instead."""
        return not self._needs_shaders and not plan.needs_shaders

    def place(self, plan: Plan, inputs: Sequence[Buffer], will_read: bool) -> Placement:
        """Choose a side for a plan that is about to run, and credit its inputs."""
        assert self._device is not None
        if self._device.context.gone is not None:  # try it, so that the loss is reported
            return WITH_SHADERS
        basis: list[object] = [self._speeds, will_read]
        for buffer in inputs:
            basis += (buffer.host is None, buffer.texture is None, buffer.credit)
        choice: _LastEstimate | None = plan.last_choice
        if choice is None or choice.basis != basis or self._is_time_to_measure(choice.estimate):
            found = self.estimate(plan, inputs, will_read)
            credits = [inputs[at].credit for at, _ in found.moving]
            is_settled = found.repaid <= 0 and not any(credits)
            settled = Placement(found.prefers_shader) if is_settled else None
            choice = plan.last_choice = _LastEstimate(basis, found, settled)
        found = choice.estimate
        if found.moving:
            self._work_done += found.work
        return choice.settled or Placement(found.prefers_shader, _credit(found, inputs))

    def estimate(self, plan: Plan, inputs: Sequence[Buffer], will_read: bool) -> Estimate:
        """Estimate both sides, measuring the speeds first if that is due.

        `will_read` says that the results are wanted on the host straight away.
        """
        found = estimate(plan, inputs, will_read, self._speeds)
        if self._device is None or not self._is_time_to_measure(found):
            return found
        self._has_measured = True
        with suppress(ContextError, MemoryError, ShaderError):  # a launch will report it
            self._speeds = measured_speeds(self._device)
        return estimate(plan, inputs, will_read, self._speeds)

    def note_read(self, buffer: Buffer) -> None:
        """Reduce a host buffer's credit, since on the device this read would be a download."""
        rates = self._speeds.device
        share = rates.downloaded_byte / (rates.uploaded_byte + rates.downloaded_byte)
        buffer.credit = max(buffer.credit - share, 0.0)

    def _is_time_to_measure(self, found: Estimate) -> bool:
        return not self._has_measured and (
            found.prefers_shader or self._work_done + found.work > _WORTH_MEASURING
        )


def measured_speeds(device: "Device") -> Speeds:
    """Measure a device's speeds, once in a process for each renderer and its settings."""
    key = (device.context.renderer, device.target)
    if key not in _measured:
        _measured[key] = device.measure_rates()
    return Speeds(_measured[key], host_rates.MEASURED)


def estimate(plan: Plan, inputs: Sequence[Buffer], will_read: bool, speeds: Speeds) -> Estimate:
    """Estimate a plan's time on each side at the given `speeds`, from where its inputs are now."""
    numpy = _cost(plan, False, speeds)
    for_numpy = _transfers(numpy, inputs)
    if numpy.work < speeds.device.launch and not for_numpy:  # so it is never planned for shaders
        return Estimate(speeds.device.launch, numpy.work, numpy.work)
    shader = _cost(plan, True, speeds)
    for_shader = _transfers(shader, inputs)
    numpy_work = numpy.work + (numpy.reading if will_read else 0)
    shader_work = shader.work + (shader.reading if will_read else 0)

    upload = sum([time for _, time in for_shader])
    unpaid_upload = _unpaid(for_shader, inputs)
    if upload and not (will_read or for_numpy):  # what leaves the host must come back one day
        unpaid_upload += shader.reading * (1 - _results_credit(for_shader, inputs))
        upload += shader.reading
    shader_total = shader_work + unpaid_upload
    numpy_total = numpy_work + _unpaid(for_numpy, inputs)

    if shader_total < numpy_total:
        download = sum([time for _, time in for_numpy])
        repaid = (shader_work - numpy_work) / download if download else 0.0
        return Estimate(shader_total, numpy_total, shader_work, repaid, for_numpy)
    repaid = (numpy_work - shader_work) / upload if upload else 0.0
    return Estimate(shader_total, numpy_total, numpy_work, repaid, for_shader)


def _credit(found: Estimate, inputs: Sequence[Buffer]) -> float:
    """Credit the inputs of a plan that runs where `found` prefers. Return its results' credit."""
    for at, _ in found.moving:
        buffer = inputs[at]
        buffer.credit = min(max(buffer.credit + found.repaid, 0.0), 1.0)
    return _results_credit(found.moving, inputs) if found.moving else 0.0


def _cost(plan: Plan, with_shaders: bool, speeds: Speeds) -> Cost:
    known = plan.costs.get(with_shaders)
    if known is None or known[0] is not speeds:
        known = plan.costs[with_shaders] = speeds, plan_cost(plan, with_shaders, speeds)
    return known[1]


def _transfers(cost: Cost, inputs: Sequence[Buffer]) -> list[tuple[int, float]]:
    """List the transfers of those inputs that are not yet on the side that reads them."""
    uploads = [move for move in cost.uploads if inputs[move[0]].texture is None]
    return uploads + [move for move in cost.downloads if inputs[move[0]].host is None]


def _results_credit(transfers: Sequence[tuple[int, float]], inputs: Sequence[Buffer]) -> float:
    """Find the least credit among the large inputs. A small one may be new at every run."""
    large = _LARGE_SHARE * max([time for _, time in transfers])
    return min([inputs[at].credit for at, time in transfers if time >= large])


def _unpaid(transfers: list[tuple[int, float]], inputs: Sequence[Buffer]) -> float:
    return sum([time * (1 - inputs[at].credit) for at, time in transfers])
