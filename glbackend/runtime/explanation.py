"""Describes, without running it, how pending work would run."""

from collections.abc import Iterable, Iterator

from glbackend import glsl
from glbackend.glsl.passes import Program
from glbackend.glsl.shells import Shell, shader
from glbackend.graph.nodes import Node
from glbackend.graph.plan import plan
from glbackend.runtime.engine import Engine
from glbackend.runtime.placement import estimate


def explanation(engine: Engine, nodes: Iterable[Node]) -> str:
    with engine.lock:
        return "\n".join(_lines(engine, nodes)) or "Nothing to run."


def _lines(engine: Engine, nodes: Iterable[Node]) -> Iterator[str]:
    programs: dict[Program, int] = {}
    textures: set[Node] = set()
    for number, step in enumerate(
        plan(nodes, engine.settings.fuse, engine.settings.mode == "gl", engine.driver_profile), 1
    ):
        kernel = step.kernel
        heading = f"kernel {number}: {kernel.label} -> {kernel.dtype} {kernel.shape}"
        why = ""
        if engine.device and engine.settings.mode == "auto" and step.outputs[0].host_dtype is None:
            why = f"; {estimate(step, engine.device.target, textures)}"
        if engine.device is None or not engine.runs_as_shader(step, textures):
            yield f"{heading}, on NumPy{why}"
            continue
        yield f"{heading}, on {engine.device.context.renderer}{why}"
        textures.update([*step.inputs, step.outputs[0]])
        for launch in glsl.lower(kernel, engine.device.target).passes:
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
