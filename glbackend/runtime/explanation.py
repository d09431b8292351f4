"""Describes, without running it, how pending work would run."""

from collections.abc import Iterator, Sequence

from glbackend import glsl
from glbackend.glsl.passes import Program
from glbackend.glsl.shells import Shell, shader
from glbackend.graph.loops import Loop
from glbackend.graph.nodes import Buffer, Node
from glbackend.runtime.engine import Engine
from glbackend.runtime.evaluator import pending_results
from glbackend.runtime.locking import exclusive
from glbackend.runtime.placement import Placement


@exclusive
def explanation(engine: Engine, nodes: Sequence[Node]) -> str:
    """Write the text of `gl.explain`: each kernel, where it would run, and the shaders' GLSL."""
    results = pending_results(nodes)
    return "\n".join(_lines(engine, results)) if results else "Nothing to run."


def _lines(engine: Engine, results: list[Node]) -> Iterator[str]:
    structure, pending = engine.evaluator.structures.find(results)
    plan, place, estimate = structure.plan, structure.runner.only_place, None
    if place is None:
        inputs = [buffer or Buffer() for buffer in pending.buffers]
        estimate = engine.worker.placer.estimate(plan, inputs, will_read=False)
        place = Placement(estimate.prefers_shader)
    programs: dict[Program, int] = {}
    for number, (step, on_shader) in enumerate(plan.steps(place.with_shaders), 1):
        outputs = ", ".join(f"{dtype} {shape}" for shape, dtype in step.kernel.outputs)
        heading = f"kernel {number}: {step.kernel.label} -> {outputs}"
        why = "" if estimate is None or step.on_host else f"; {estimate}"
        if type(step.kernel.operation) is Loop:
            yield f"{heading}, {'as shaders' if on_shader else 'on NumPy'}{why}"
            continue
        if engine.device is None or not on_shader:
            yield f"{heading}, on NumPy{why}"
            continue
        yield f"{heading}, on {engine.device.context.renderer}{why}"
        passes = glsl.lower(step.kernel, engine.device.target).passes
        for launch in (each for work in passes for each in work.with_clearing()):
            grid = launch.outputs[0]
            yield (
                f"  pass: shader {programs.setdefault(launch.program, len(programs) + 1)}, "
                f"{len(launch.inputs)} texture(s) in, {len(launch.outputs)} out, "
                f"{grid.width} x {grid.rows} texels of {grid.lanes}"
            )
    compute = engine.device is not None and engine.device.target.compute
    for program, number in programs.items():
        yield f"\nshader {number}:"
        yield shader(program.body(), Shell.COMPUTE if compute else Shell.FRAGMENT)
