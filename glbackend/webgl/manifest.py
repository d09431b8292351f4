"""Describes a trace's passes, shaders and textures as the plain data that runtime.js runs."""

from base64 import b64encode
from collections.abc import Iterator
from typing import Any

import numpy as np

from glbackend.core.driver_profile import WEBGL
from glbackend.core.dtypes import BOOL, COMPLEX64, INT64, UINT64, DType
from glbackend.core.errors import OutOfMemoryError
from glbackend.glsl.batches import Batch, Launch
from glbackend.glsl.passes import Program, Scalars
from glbackend.glsl.shells import Shell, shader, vertex_shader
from glbackend.glsl.storage import FORMATS, Slot, Target
from glbackend.graph.checks import IndexInRange
from glbackend.graph.nodes import Check, Node, in_order, owner, reachable
from glbackend.kernels.expression import Variable
from glbackend.runtime.engine import host_elements
from glbackend.runtime.executable import Executable, Task
from glbackend.runtime.plans import Plan
from glbackend.webgl.tracing import Exported

# WebGL 2 promises the first; a module asks for more only if a tensor needs it.
_TEXTURE_SIDES = (2048, 4096, 8192, 16384)
_ARRAYS = {
    BOOL: "Uint8Array",
    INT64: "BigInt64Array",
    UINT64: "BigUint64Array",
    COMPLEX64: "Float32Array",
}
_FORMAT_SUFFIXES = {"float": "F", "int": "I", "uint": "UI"}


def manifest(exported: Exported) -> dict[str, Any]:
    """The value of runtime.js's PLAN."""
    for side in _TEXTURE_SIDES[:-1]:
        try:
            return _manifest(exported, Target(4, side, WEBGL))
        except OutOfMemoryError:
            continue
    return _manifest(exported, Target(4, _TEXTURE_SIDES[-1], WEBGL))


def _manifest(exported: Exported, target: Target) -> dict[str, Any]:
    graph = exported.graph
    results = [node for node in (*graph.wanted, *exported.at_load) if node.size]
    stored = [x for x in in_order(reachable(results)) if x.buffer and x not in graph.arguments]
    plan = Plan([*graph.arguments, *stored], results, True, target, stored, exported.at_load)
    executable = plan.executable(with_shaders=True, merge=True)
    writer = _Writer(exported, executable, target)
    at_load, each_run = (
        list(writer.draws(tasks)) for tasks in (executable.setup, executable.tasks)
    )
    inputs = [writer.upload(node) for node in graph.arguments]
    outputs = [writer.download(node) for node in graph.results]
    checks = [writer.check(check) for check in graph.checks]
    constants = [
        writer.upload(node) | {"base64": _encoded(node)}
        for node in stored
        if executable.numbers[node] in writer.numbers
    ]
    transfers = (*inputs, *outputs, *(check["value"] for check in checks))
    in_use = {at for x in transfers if "texels" in x for at in x["texels"]["textures"]}
    framebuffers = list(writer.framebuffers)
    for draw in each_run:
        in_use.update(draw["textures"], framebuffers[draw["framebuffer"]])
    return {
        "inputs": inputs,
        "outputs": outputs,
        "checks": checks,
        "atLoad": at_load,
        "eachRun": each_run,
        "side": max((max(slot.width, slot.rows) for slot in writer.textures), default=0),
        "units": max([1, *(len(draw["textures"]) for draw in (*at_load, *each_run))]),
        "textures": [(_format(slot), slot.width, slot.rows) for slot in writer.textures],
        "onlyForLoad": sorted(set(range(len(writer.textures))) - in_use),
        "framebuffers": framebuffers,
        "vertexShader": vertex_shader(Shell.WEBGL),
        "fragmentShaders": [shader(program.body(), Shell.WEBGL) for program in writer.programs],
        "constants": constants,
    }


class _Writer:
    """Describes transfers and draws, and numbers the GL objects that they use."""

    def __init__(self, exported: Exported, executable: Executable, target: Target) -> None:
        self._exported = exported
        self._executable = executable
        self._target = target
        self.textures: list[Slot] = []
        self.numbers: dict[int, list[int]] = {}  # the textures of each of the executable's values
        self.programs: dict[Program, int] = {}
        self.framebuffers: dict[tuple[int, ...], int] = {}

    def upload(self, node: Node) -> dict[str, Any]:
        return self._transfer(node, FORMATS[node.dtype].stored)

    def download(self, node: Node) -> dict[str, Any]:
        # WebGL 2 promises to read a texture only in 32-bit channels.
        described = self._transfer(node, np.dtype(f"{FORMATS[node.dtype].stored.kind}4"))
        if node.size:
            texels = described["texels"]
            texels["framebuffers"] = list(map(self._framebuffer, texels["textures"]))
        return described

    def check(self, check: Check) -> dict[str, Any]:
        rule, value = check.rule, self.download(check.value)
        if not isinstance(rule, IndexInRange):
            return {"value": value, "message": str(rule.error(1))}
        return {"value": value, "index": [_array(rule.dtype), rule.size, rule.axis]}

    def draws(self, tasks: list[Task]) -> Iterator[dict[str, Any]]:
        for task in tasks:
            batch = task.work
            assert isinstance(batch, Batch)
            textures = [at for value in task.inputs for at in self._planes(value)]
            textures += map(self._new_texture, batch.textures[len(textures) :])
            outputs = batch.by_output(textures[at] for at in batch.outputs)
            self.numbers.update(zip(task.outputs, outputs, strict=True))
            for launch in batch.launches:
                yield self._draw(launch, textures)

    def _draw(self, launch: Launch, textures: list[int]) -> dict[str, Any]:
        work, grid = launch.work, launch.work.outputs[0]
        uniforms = [(name, [unit]) for unit, name in enumerate(work.inputs)]
        counters: list[tuple[int, int, str, int, int]] = []
        for name, value in work.uniforms.items():
            words = value if isinstance(value, bytes) else value.encode(self._exported.variables)
            if not isinstance(value, bytes):
                counters += ((len(uniforms), *each) for each in self._counters(value))
            uniforms.append((name, np.frombuffer(words, np.int32).tolist()))
        return {
            "program": self.programs.setdefault(work.program, len(self.programs)),
            "framebuffer": self._framebuffer(*(textures[at] for at in launch.writes)),
            "textures": [textures[at] for at in launch.reads],
            "uniforms": uniforms,
            **({"counters": counters} if counters else {}),
            "grid": [grid.shift, grid.width, grid.rows],
            "work": work.work,
        }

    def _counters(self, scalars: Scalars) -> Iterator[tuple[int, str, int, int]]:
        """The words that number random draws. JavaScript reads a 64-bit integer from a string."""
        for at, scalar in enumerate(scalars.values):
            if isinstance(scalar, Variable) and scalar in self._exported.counters:
                first, step, shift = self._exported.counters[scalar]
                yield at, str(first), step, shift

    def _framebuffer(self, *targets: int) -> int:
        return self.framebuffers.setdefault(targets, len(self.framebuffers))

    def _new_texture(self, slot: Slot) -> int:
        self.textures.append(slot)
        return len(self.textures) - 1

    def _planes(self, value: int) -> list[int]:
        if value not in self.numbers:
            spec = self._executable.specs[value]
            slot = self._target.slot(spec.dtype, spec.size)
            self.numbers[value] = list(map(self._new_texture, slot.planes))
        return self.numbers[value]

    def _transfer(self, node: Node, channel: DType) -> dict[str, Any]:
        described: dict[str, Any] = {"array": _array(node.dtype), "shape": node.shape}
        described["size"] = node.size * (2 if node.dtype.kind == "c" else 1)
        if node.size:
            textures = self._planes(self._executable.numbers[owner(node)])
            described["texels"] = {
                "textures": textures,
                "size": node.size,
                "width": self.textures[textures[0]].width,
                "array": _array(channel),
                "format": "RGBA" if channel.kind == "f" else "RGBA_INTEGER",
                "type": _gl_type(channel),
            }
        return described


def _format(slot: Slot) -> str:
    held = FORMATS[slot.dtype]
    return f"{'RGBA'[: slot.lanes]}{8 * held.stored.itemsize}{_FORMAT_SUFFIXES[held.kind]}"


def _array(dtype: DType) -> str:
    """The JavaScript array that holds `dtype`. A complex number is two of its elements."""
    return _ARRAYS.get(dtype, f"{dtype.name.capitalize()}Array")


def _gl_type(dtype: DType) -> str:
    integer = {1: "BYTE", 2: "SHORT", 4: "INT"}[dtype.itemsize]
    return {"f": "FLOAT", "i": integer, "u": f"UNSIGNED_{integer}"}[dtype.kind]


def _encoded(node: Node) -> str:
    return b64encode(host_elements(node).tobytes()).decode()
