"""Simulates a savings plan's paths with one NumPy program, under both imports, and plots them."""

import argparse
import sys
import time
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy
from matplotlib.figure import Figure

import glbackend as gl
import glbackend.numpy
from outputs import check_output

START, MONTHLY_SAVING = 10_000.0, 200.0
DRIFT, VOLATILITY = 0.05, 0.16  # a year
PERCENTILES = [5, 25, 50, 75, 95]
SHOWN_PATHS, BINS = 30, 80
FORMATS = (".png", ".svg", ".pdf")


class Outcome(NamedTuple):
    mean: float  # of the final wealth
    error: float  # the standard error of that mean
    loss: float  # the share of paths that end below what was paid in
    bands: Any  # the percentiles at each year's end
    paths: Any
    counts: Any
    edges: Any


def simulate(np: ModuleType, paths: int, years: int, seed: int) -> Outcome:
    """An ordinary NumPy program. `np` is numpy or glbackend.numpy, as an import would give it."""
    months = 12 * years
    shocks = np.random.default_rng(seed).standard_normal((months, paths))
    returns = (DRIFT - VOLATILITY**2 / 2) / 12 + VOLATILITY / 12**0.5 * shocks
    price = np.exp(np.cumsum(returns, axis=0))
    wealth = price * (START + np.cumsum(MONTHLY_SAVING / price, axis=0))
    final = wealth[-1]
    bands = np.percentile(wealth[11::12], PERCENTILES, axis=1)
    counts, edges = np.histogram(final, BINS, range=(0, 1.3 * float(bands[-1, -1])))
    return Outcome(
        float(final.mean()),
        float(final.std() / paths**0.5),
        float(np.mean(final < START + MONTHLY_SAVING * months)),
        *map(numpy.asarray, (bands, wealth[:, :SHOWN_PATHS], counts, edges)),
    )


def expected_wealth(years: int) -> float:
    """The exact mean, since each payment grows at the drift for as long as it is invested."""
    growth = numpy.exp(DRIFT / 12 * numpy.arange(12 * years + 1))
    return START * growth[-1] + MONTHLY_SAVING * growth[:-1].sum()


def timed(np: ModuleType, *arguments: int) -> tuple[Outcome, float]:
    start = time.perf_counter()
    return simulate(np, *arguments), time.perf_counter() - start


def plot(ours: Outcome, numpys: Outcome, years: int, paths: int) -> Figure:
    figure = Figure(figsize=(10, 5), layout="constrained")
    fan, ends = figure.subplots(1, 2, sharey=True, width_ratios=(3, 1))
    year_ends, months = numpy.arange(years + 1), numpy.arange(1, 12 * years + 1)
    low, lower, median, upper, high = numpy.insert(ours.bands, 0, START, axis=1)
    fan.fill_between(year_ends, low, high, color="C0", alpha=0.15, lw=0, label="5% to 95%")
    fan.fill_between(year_ends, lower, upper, color="C0", alpha=0.3, lw=0, label="25% to 75%")
    fan.plot(months / 12, ours.paths, color="C0", alpha=0.35, lw=0.5)
    fan.plot(year_ends, median, color="navy", lw=2, label="median")
    fan.plot(year_ends, START + 12 * MONTHLY_SAVING * year_ends, "k--", lw=1, label="paid in")
    fan.set(xlim=(0, years), ylim=(0, ours.edges[-1]), xlabel="years", ylabel="wealth")
    fan.set_title(f"{paths:,} paths of a savings plan")
    fan.yaxis.set_major_formatter("{x:,.0f}")
    fan.legend(loc="upper left")
    sideways: dict[str, Any] = {"orientation": "horizontal"}
    ends.stairs(ours.counts, ours.edges, fill=True, alpha=0.5, label="glbackend.numpy", **sideways)
    ends.stairs(numpys.counts, numpys.edges, color="C1", label="numpy", **sideways)
    ends.set(xlabel="paths", title="at the end")
    ends.legend()
    return figure


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("-o", "--output", type=Path, default="monte_carlo.png", help=", ".join(FORMATS))
    add("--paths", type=int, default=50_000, help="how many to simulate")
    add("--years", type=int, default=20, help="of twelve steps each")
    add("--seed", type=int, default=0, help="the two imports draw different numbers from it")
    add("--mode", choices=("auto", "gl", "cpu"), default="auto", help="where glbackend computes")
    arguments = parser.parse_args()
    for name, least in {"paths": 2, "years": 1, "seed": 0}.items():
        if getattr(arguments, name) < least:
            parser.error(f"--{name} must be at least {least}")
    check_output(parser, arguments.output, FORMATS)
    return arguments


def main() -> None:
    arguments = parse_arguments()
    sizes = arguments.paths, arguments.years, arguments.seed
    try:
        with gl.Backend(arguments.mode) as backend:
            _, first_time = timed(glbackend.numpy, *sizes)
            runs = {"glbackend.numpy": timed(glbackend.numpy, *sizes)}
        runs["numpy"] = timed(numpy, *sizes)
    except (gl.ContextError, MemoryError) as error:
        sys.exit(str(error))

    print(f"{'import':16}{'mean':>18}{'5%':>10}{'median':>10}{'95%':>10}{'loss':>7}{'time':>10}")
    for name, (outcome, seconds) in runs.items():
        low, _, median, _, high = outcome.bands[:, -1]
        mean = f"{outcome.mean:,.0f} +- {outcome.error:,.0f}"
        print(
            f"{name:16}{mean:>18}{low:10,.0f}{median:10,.0f}{high:10,.0f}"
            f"{outcome.loss:7.1%}{seconds:8.2f} s"
        )
    print(f"exact mean: {expected_wealth(arguments.years):,.0f}")
    print(f"renderer: {backend.renderer if backend.stats().launches else 'none, NumPy kernels'}")
    print(f"glbackend.numpy's first run, which compiles: {first_time:.2f} s")
    figure = plot(runs["glbackend.numpy"][0], runs["numpy"][0], arguments.years, arguments.paths)
    try:
        figure.savefig(arguments.output, dpi=120)
    except OSError as error:
        sys.exit(f"cannot write {arguments.output}: {error.strerror or error}")
    print(f"wrote {arguments.output}")


if __name__ == "__main__":
    main()
