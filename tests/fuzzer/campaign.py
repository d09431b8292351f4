"""Runs many programs over a spread of backends, and reports each failure in its shortest form."""

import random
from collections import Counter
from functools import partial

import glbackend as gl
from tests.fuzzer import stateful
from tests.fuzzer.programs import DTYPES, Writer
from tests.fuzzer.running import Disagreement, NoSlope, compare, compare_jitted, failure, shrink
from tests.fuzzer.transformed import compare_gradient, compare_mapped
from tests.support.product_backends import use_profile

CHECKS = {"eager": compare, "jit": compare_jitted, "vmap": compare_mapped, "grad": compare_gradient}
SMOOTH = [*["float32"] * 5, "complex64"]  # the dtypes with which a differentiated program starts

# Backend options, and the most elements that a program on it starts from.
CONFIGURATIONS = [
    ({}, 600),
    ({"profile": "gpu"}, 600),
    ({"profile": "webgl", "launch": "fragment"}, 600),
    ({"launch": "fragment"}, 600),
    ({"packed": False}, 300),
    ({"fuse": False}, 600),
    ({"max_texture_size": 23}, 200),
    ({"max_texture_size": 40, "packed": False}, 150),
    ({"launch": "compute"}, 600),
]


class Campaign:
    def __init__(self, kind="eager", mode="gl"):
        """`kind` is "state", or one of `CHECKS`."""
        self.kind = kind
        self.mode = mode
        self.counts = Counter()
        self._backends = {}

    def run(self, structure, variants):
        """Run the variants of one structure, up to the first that fails, and return its report."""
        options, max_elements = random.Random(-1 - structure).choice(CONFIGURATIONS)
        if self.mode == "cpu":
            options = {"fuse": options.get("fuse", True)}
        backend = self._backend(options)
        if self.kind == "state":
            report = stateful.report(structure, backend)
            self.counts["failed" if report else "passed"] += 1
            return report
        fails = partial(failure, backend=backend, check=CHECKS[self.kind])
        self.counts["structures"] += 1
        for variant in range(variants):
            writer = Writer(structure, variant, backend, max_elements)
            try:
                writer.write(SMOOTH if self.kind == "grad" else DTYPES)
                if self.kind in ("eager", "jit"):
                    writer.add_heavy_step()
                if self.kind == "eager":
                    compare(writer.program, backend, writer.scope)
                else:
                    CHECKS[self.kind](writer.program, backend)
            except NoSlope:
                self.counts["with no finite gradient"] += 1
            except gl.OutOfMemoryError:
                if "max_texture_size" not in options:
                    raise
                self.counts["too large for the texture limit"] += 1
            except Disagreement as error:
                self.counts["failed"] += 1
                program = shrink(writer.program, fails)
                heading = f"structure {structure}, variant {variant}, {options}:"
                return "\n".join([heading, *program, str(fails(program) or error)])
            else:
                self.counts["passed"] += 1
        return None

    def close(self):
        for backend in self._backends.values():
            self.counts["shaders"] += backend.stats().compiles
            backend.close()

    def _backend(self, options):
        key = str(options)
        if key not in self._backends:
            try:
                settings = {name: value for name, value in options.items() if name != "profile"}
                self._backends[key] = gl.Backend(self.mode, strict=True, **settings)
            except gl.ContextError:
                if options.get("launch") != "compute":
                    raise
                return self._backend({})  # GL 3.3 has no compute shaders
            if "profile" in options:
                use_profile(self._backends[key], options["profile"])
        return self._backends[key]
