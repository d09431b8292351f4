"""Measures exported and saved models in headless Chromium, for the tables of docs/guides/web.md.

Needs `npm ci`. That page describes the method.
"""

import argparse
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import glbackend as gl

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import browser_models
from benchmarks.publish import replace_figures
from benchmarks.tables import table
from benchmarks.workloads import gelu
from glbackend.core.driver_profile import usable_cores
from glbackend.qualification.references import REFERENCES
from glbackend.qualification.ulp import ulp_error
from tests.support import chromium

ROOT = Path(__file__).resolve().parents[1]
TFJS = ROOT / "node_modules/@tensorflow/tfjs/dist/tf.min.js"
TOLERANCE = 1e-4  # of the largest result
FUNCTIONS = """exp expm1 log log1p sqrt rsqrt sin cos tan asin acos atan
    sinh cosh tanh asinh acosh atanh erf sigmoid"""

_START = """async (library) => {
    (0, eval)(library);
    tf.enableProdMode();
    tf.env().setFlags({ SOFTWARE_WEBGL_ENABLED: true, WEBGL_CPU_FORWARD: false });
    if (!(await tf.setBackend("webgl"))) throw new Error("TF.js has no WebGL backend here");
    return tf.version_core;
}"""

_RENDERER = """() => sharedContext.getParameter(
    sharedContext.getExtension("WEBGL_debug_renderer_info").UNMASKED_RENDERER_WEBGL)"""

# Each runner goes from typed arrays to a typed array. Its first call compiles, and is not timed.
_COMPARE = """async (text, peer, shape, inputs, rounds) => {
    const model = await (await importText(text)).load(sharedContext), compute = (0, eval)(peer);
    const runners = [
        () => model.run(...inputs)[0].data,
        () => {
            const result = tf.tidy(() => compute(...inputs.map((x) => tf.tensor(x, shape))));
            try { return result.dataSync(); } finally { result.dispose(); }
        },
    ];
    const results = runners.map((run) => run()), times = runners.map(() => []);
    for (let round = 0; round < rounds; round++) {
        for (const [at, run] of runners.entries()) {
            await new Promise((settled) => setTimeout(settled, 100));
            const start = performance.now();
            results[at] = run();
            times[at].push(performance.now() - start);
        }
    }
    model.dispose();
    return [results, times];
}"""


class Race(NamedTuple):
    name: str
    function: Callable[..., Any]  # of a namespace and the inputs
    peer: str  # the same in TF.js
    shape: tuple[int, ...]
    arity: int


RACES = [
    Race(
        "tanh GELU, 2^24 elements",
        gelu,
        "(x) => x.mul(0.5).mul(x.add(x.mul(0.044715).mul(x).mul(x)).mul(0.7978845).tanh().add(1))",
        (1 << 24,),
        arity=1,
    ),
    Race("matmul, 1024³", lambda xp, a, b: a @ b, "(a, b) => a.matMul(b)", (1024, 1024), 2),
]


def compare(
    page: chromium.Page, ours: Callable[..., Any], peer: str, inputs: list[Any], rounds: int
) -> Any:
    """The two results, and the two lists of milliseconds."""
    module = gl.export_webgl(ours, *inputs)
    return page.call(_COMPARE, module, peer, inputs[0].shape, inputs, rounds)


def speed_row(page: chromium.Page, race: Race, rounds: int) -> list[str]:
    rng = np.random.default_rng(0)
    inputs = [rng.standard_normal(race.shape, np.float32) for _ in range(race.arity)]
    results, times = compare(page, partial(race.function, gl), race.peer, inputs, rounds)
    want = race.function(np, *(x.astype(np.float64) for x in inputs)).ravel()
    for library, got in zip(["glbackend", "TF.js"], results, strict=True):
        error = np.abs(got - want).max() / np.abs(want).max()
        if not error <= TOLERANCE:
            sys.exit(f"{race.name}: {library} is off by {error:.1e} of the largest result")
    ours, theirs = map(statistics.median, times)
    return [race.name, f"{ours:.0f}", f"{theirs:.0f}", f"{theirs / ours:.2f}"]


def accuracy_row(page: chromium.Page, name: str) -> list[str]:
    rng = np.random.default_rng(0)
    count = 1 << 18
    x = (np.exp2(rng.uniform(-10, 6, count)) * rng.choice([-1, 1], count)).astype(np.float32)
    with np.errstate(all="ignore"):
        want = REFERENCES[name](x.astype(np.float64))
    x, want = x[np.isfinite(want)], want[np.isfinite(want)]
    results, _ = compare(page, getattr(gl, name), f"(x) => tf.{name}(x)", [x], rounds=0)
    steps = [ulp_error(got, want).max() for got in results]
    errors = [(np.abs(got - want) / np.maximum(1, np.abs(want))).max() for got in results]
    return [name, *(f"{step:,.1f}" for step in steps), *(f"{error:.0e}" for error in errors)]


def start_tfjs(page: chromium.Page, library: Path, rounds: int) -> str:
    """Load TF.js, and give the line that heads a table of times."""
    version = page.call(_START, library.read_text(encoding="utf-8"))
    return f"{page.call(_RENDERER)}, {usable_cores()} cores. TF.js {version}; medians of {rounds}."


def beside_tfjs(part: str, rounds: int) -> str:
    with chromium.open_page() as page:
        machine = start_tfjs(page, TFJS, rounds)
        if part == "kernels":
            header = ["work", "glbackend, ms", "TF.js, ms", "times as fast"]
            rows = [speed_row(page, race, rounds) for race in RACES]
            return f"{machine}\n\n{table(header, rows)}"
        header = ["function", "glbackend, ULP", "TF.js, ULP", "glbackend, error", "TF.js, error"]
        return table(header, [accuracy_row(page, name) for name in FUNCTIONS.split()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["loading", "networks", "kernels", "accuracy"])
    parser.add_argument("--rounds", type=int, default=7, choices=range(1, 100), metavar="N")
    parser.add_argument("--publish", action="store_true", help="rewrite the table in the page")
    arguments = parser.parse_args()
    if chromium.CHROMIUM is None:
        sys.exit(chromium.NOT_FOUND)
    if not (TFJS.is_file() and browser_models.ORT.is_dir()):
        sys.exit(f"no TF.js or onnxruntime-web: run `npm ci` in {ROOT}")
    if arguments.part == "loading":
        figures = browser_models.loading()
    elif arguments.part == "networks":
        figures = browser_models.networks(arguments.rounds)
    else:
        figures = beside_tfjs(arguments.part, arguments.rounds)
    print(figures)
    if arguments.publish:
        replace_figures(ROOT / "docs/guides/web.md", arguments.part, figures)


if __name__ == "__main__":
    main()
