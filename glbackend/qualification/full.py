"""`python -m glbackend --full`: every op, every kind of kernel, and the device's speed."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

import glbackend as gl
from glbackend.core.dtypes import DOUBLES, FLOAT32, DType
from glbackend.qualification.kernel_cases import KERNEL_CASES
from glbackend.qualification.kernel_checks import wrong_results
from glbackend.qualification.op_cases import Case, cases, wide_cases
from glbackend.qualification.op_checks import expected, wrong_answers
from glbackend.qualification.progress import with_progress
from glbackend.qualification.samples import inputs_for, is_slow, random_values
from glbackend.qualification.speed import Speed, measure_speed
from glbackend.qualification.transfer_checks import (
    TRANSFERRED,
    is_staged,
    staging_always,
    wrong_transfers,
)
from glbackend.qualification.ulp import ulp_error

_EXTRA_FLOATS = 1 << 16  # random inputs for an op that has an error bound, beyond the usual ones
_LISTED_FAILURES = 25  # in the text; the JSON has them all


@dataclass
class Findings:
    passed: dict[str, int] = field(default_factory=dict)  # how many checks, in each group
    failed: dict[str, list[str]] = field(default_factory=dict)  # what went wrong, by check
    worst_ulp: dict[str, float] = field(default_factory=dict)  # by op, in float32
    speed: dict[str, Speed] = field(default_factory=dict)  # by launch
    left_out: list[str] = field(default_factory=list)
    seconds: float = 0
    running: str | None = None  # the check in progress, which names a hang or a crash

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"speed": {name: each._asdict() for name, each in self.speed.items()}}


class DriverCheck(NamedTuple):
    group: str
    subject: str
    run: Callable[[], list[str]]  # gives what was wrong

    def __str__(self) -> str:
        return f"{self.group}: {self.subject}"


def qualify(only: list[str], save: Callable[[Findings], None]) -> Findings:
    """Run the checks whose names contain one of `only`, or all. Call `save` before each."""
    findings, start = Findings(), perf_counter()
    with open_checks(findings) as checks:
        chosen = [x for x in checks if not only or any(text in str(x) for text in only)]
        for check in with_progress(chosen, str):
            findings.running = str(check)
            save(findings)
            try:
                faults = check.run()
            except Exception as error:  # the report should hold every failure, not the first
                faults = [f"raised {type(error).__name__}: {' '.join(str(error).split()):.300}"]
            findings.passed[check.group] = findings.passed.get(check.group, 0) + (not faults)
            findings.running, findings.seconds = None, perf_counter() - start
            if faults:
                findings.failed[str(check)] = faults
                save(findings)
                print(f"\nFAILED {check}: {faults[0]}", file=sys.stderr, flush=True)
    return findings


@contextmanager
def open_checks(findings: Findings) -> Iterator[list[DriverCheck]]:
    """Open a backend for each launch, and list its checks. They add figures to `findings`."""
    with ExitStack() as stack:
        backends = {}
        for launch in ("auto", "fragment", "compute"):
            try:
                backends[launch] = stack.enter_context(closing(_open(launch=launch)))
            except gl.ContextError as error:
                if launch != "compute":
                    raise
                findings.left_out.append(f"compute shaders: {error}")
        if not _has_doubles(backends["auto"]):
            findings.left_out.append("float64 and complex128: the driver has no sound doubles")
        yield list(_checks(backends, findings))


def _open(**options: Any) -> gl.Backend:
    return gl.Backend("gl", strict=True, **options)


def _has_doubles(backend: gl.Backend) -> bool:
    return not backend._engine.host_dtypes


def _checks(backends: dict[str, gl.Backend], findings: Findings) -> Iterator[DriverCheck]:
    for launch, backend in backends.items():
        for case in [*cases(), *wide_cases()]:
            if case.dtypes & DOUBLES and not _has_doubles(backend):
                continue
            # An op's code is the same under each launch. The casts try every load and store.
            is_repeated = case.dtype == FLOAT32 or case.op.name == "astype"
            if launch == "fragment" or (launch == "compute" and is_repeated):
                yield DriverCheck(
                    f"ops, {launch}", str(case), partial(_check_op, case, backend, findings)
                )
        for kernel in KERNEL_CASES:
            if kernel.needs_doubles and not _has_doubles(backend):
                continue
            yield DriverCheck(
                f"kernels, {launch}", kernel.name, partial(wrong_results, kernel, backend)
            )
    for launch in list(backends)[1:]:
        for dtype in TRANSFERRED:
            if dtype not in DOUBLES or _has_doubles(backends[launch]):
                check = partial(_check_transfers, launch, dtype, findings)
                yield DriverCheck(f"transfers, {launch}", dtype.name, check)
    for launch in backends:
        yield DriverCheck("speed", launch, partial(_measure, launch, findings))


def _check_op(case: Case, backend: gl.Backend, findings: Findings) -> list[str]:
    inputs = inputs_for(case.input_dtypes, is_slow(backend))
    is_bounded = bool(case.op.ulp) and case.dtype == FLOAT32
    if is_bounded and not is_slow(backend):
        rng = np.random.default_rng(1)
        inputs = [np.concatenate([x, random_values(x.dtype, _EXTRA_FLOATS, rng)]) for x in inputs]
    for keywords in case.keywords:
        got, want = case.record(backend, inputs, keywords).numpy(), expected(case, inputs, keywords)
        if wrong := wrong_answers(case, inputs, keywords, got, want):
            return wrong
        if is_bounded and not case.op.absolute:
            is_normal = np.all([np.abs(x) >= np.finfo(FLOAT32).tiny for x in inputs], axis=0)
            worst = float(ulp_error(got, want)[is_normal].max())
            findings.worst_ulp[case.op.name] = max(worst, findings.worst_ulp.get(case.op.name, 0))
    return []


def _check_transfers(launch: str, dtype: DType, findings: Findings) -> list[str]:
    with closing(_open(launch=launch)) as backend:
        faults = wrong_transfers(staging_always(backend), dtype)
        if not is_staged(backend, dtype):
            reason = "the driver has none, or they or their shaders changed a bit"
            findings.left_out.append(f"mapped buffers for {dtype}, {launch}: {reason}")
    return faults


def _measure(launch: str, findings: Findings) -> list[str]:
    with closing(_open(launch=launch)) as fused, closing(_open(launch=launch, fuse=False)) as plain:
        findings.speed[launch] = measure_speed(fused, plain)
    return []


def report(findings: Findings) -> Iterator[str]:
    """Describe the findings, in lines of plain text."""
    yield from (f"left out: {reason}" for reason in findings.left_out)
    for group, passed in findings.passed.items():
        failed = sum(name.startswith(f"{group}: ") for name in findings.failed)
        if group != "speed":
            yield f"{group}: {passed} of {passed + failed} right"
    yield from figures(findings)
    for name, faults in list(findings.failed.items())[:_LISTED_FAILURES]:
        yield f"FAILED {name}: {faults[0]}"
    total = sum(findings.passed.values()) + len(findings.failed)
    outcome = f"FAILED {len(findings.failed)} of" if findings.failed else "passed all"
    summary = f"{outcome} {total} checks in {findings.seconds:.0f} s"
    yield f"full check: {summary if total else 'FAILED, since no check has such a name'}"


def figures(findings: Findings) -> Iterator[str]:
    """Describe the largest errors and the speeds."""
    if findings.worst_ulp:
        worst = sorted(findings.worst_ulp.items(), key=lambda item: -item[1])[:6]
        yield f"largest errors in ULP: {', '.join(f'{name} {ulp:.2f}' for name, ulp in worst)}"
    for launch, speed in findings.speed.items():
        share = speed.chain_gb_per_s / speed.copy_gb_per_s
        yield f"speed, {launch}:"
        yield f"  copy: {speed.copy_gb_per_s:,.1f} GB/s read and written, {speed.elements:,} floats"
        yield f"  fused GELU chain: {speed.chain_gb_per_s:,.1f} GB/s, {share:.0%} of the copy's"
        yield f"  matmul: {speed.matmul_gflop_per_s:,.1f} GFLOP/s at side {speed.matmul_side}"
        yield f"  one launch of many: {speed.launch_us:.1f} us, {speed.jitted_launch_us:.1f} jitted"
        yield f"  a launch alone, with its wait: {speed.launch_and_wait_us:.0f} us"
