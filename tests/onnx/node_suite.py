"""ONNX's own node tests on strict shaders: python -m tests.onnx.node_suite [PATTERN]

It fails if a test gives a wrong result in place of a refusal, or if too few of the core ones pass.
"""

import argparse
import multiprocessing
import re
import sys
import warnings
from collections import Counter, defaultdict
from functools import cache

import numpy as np
from onnx import TensorProto, numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

import glbackend as gl
from glbackend.core.driver_profile import usable_cores
from glbackend.onnx import backend
from glbackend.onnx.model import UnsupportedModelError

LEAST_PASSED = 0.9
CORE_DTYPES = {
    getattr(TensorProto, name)
    for name in ("FLOAT", "FLOAT16", "BOOL", "INT8", "UINT8", "INT32", "INT64")
}
RANDOM = re.compile(r"test_(bernoulli|training_dropout(?!_zero_ratio))")
# These expect NumPy's rounding error, 2e-7, where the true result is 0, and allow 1e-7.
EXPECTS_NOISE = re.compile(r"test_dft_inverse(_opset19)?$")


@cache
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # from the casts that make their expected values
        return {case.name: case for case in load_model_tests(kind="node")}


def is_core(case):
    """Whether it has only tensors of the common dtypes, with no optionals and no training."""
    graph = case.model.graph
    dtypes = {value.type.tensor_type.elem_type for value in (*graph.input, *graph.output)}
    trains = "training" in case.name or any("training" in node.domain for node in graph.node)
    return dtypes <= CORE_DTYPES and not trains and "optional" not in case.name


def arrays(values):
    return [numpy_helper.to_array(x) if isinstance(x, TensorProto) else x for x in values]


def outcome(case, device):
    """The verdict, and the cause of a refusal. A wrong result or a crash is raised."""
    try:
        prepared = backend.prepare(case.model, device)
        runs = [(prepared.run(arrays(given)), arrays(wanted)) for given, wanted in case.data_sets]
    except (UnsupportedModelError, gl.FallbackError) as error:
        return "refused", str(error)
    for results, wanted in runs:
        if RANDOM.match(case.name):
            assert [(x.dtype, x.shape) for x in results] == [(x.dtype, x.shape) for x in wanted]
            return "random", ""
        if EXPECTS_NOISE.match(case.name) and not np.allclose(
            results, wanted, case.rtol, case.atol
        ):
            Runner.assert_similar_outputs(wanted, results, case.rtol, 3 * case.atol)
            return "within rounding", ""
        Runner.assert_similar_outputs(wanted, results, case.rtol, case.atol)
    return "passed", ""


@cache
def _device(mode):
    return gl.Backend(mode, strict=True)


def _run_family(job):
    mode, names = job
    found = []
    for name in names:
        try:
            found.append((name, *outcome(cases()[name], _device(mode))))
        except Exception as error:
            found.append((name, "wrong", f"{type(error).__name__}: {' '.join(str(error).split())}"))
    return found


def main():
    parser = argparse.ArgumentParser("python -m tests.onnx.node_suite", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="of the tests' names")
    parser.add_argument("--mode", choices=["gl", "auto", "cpu"], default="gl")
    parser.add_argument("--processes", type=int, default=min(usable_cores(), 4))
    arguments = parser.parse_args()
    families = defaultdict(list)  # one process runs a family, and compiles its shaders once
    for name in cases():
        if re.search(arguments.pattern, name):
            families[name.split("_")[1]].append(name)
    jobs = [(arguments.mode, names) for names in sorted(families.values(), key=len, reverse=True)]
    # Forked, so that the cases are made once. This process opens no context.
    with multiprocessing.get_context("fork").Pool(arguments.processes) as pool:
        results = [row for rows in pool.imap_unordered(_run_family, jobs) for row in rows]

    counts = {True: Counter(), False: Counter()}
    for name, verdict, cause in sorted(results):
        counts[is_core(cases()[name])][verdict] += 1
        if verdict == "wrong" or (verdict == "refused" and is_core(cases()[name])):
            print(f"{verdict} {name}: {cause:.300}")
    for title, found in (("core", counts[True]), ("other", counts[False])):
        print(
            f"{found.total()} {title} tests:", ", ".join(f"{n} {x}" for x, n in found.most_common())
        )
    rate = counts[True]["passed"] / max(counts[True].total(), 1)
    print(f"{rate:.1%} of the core tests passed, and {LEAST_PASSED:.0%} must")
    return int(rate < LEAST_PASSED or any(found["wrong"] for found in counts.values()))


if __name__ == "__main__":
    sys.exit(main())
