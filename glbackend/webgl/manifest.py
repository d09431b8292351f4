"""Describes a trace's passes, shaders and textures as the plain data that runtime.js runs."""

from base64 import b64encode
from collections.abc import Iterable
from typing import Any

import numpy as np

from glbackend import glsl
from glbackend.core.driver_profile import WEBGL
from glbackend.core.dtypes import BOOL, DType
from glbackend.core.errors import OutOfMemoryError
from glbackend.glsl.passes import Pass, Program
from glbackend.glsl.shells import Shell, shader, vertex_shader
from glbackend.glsl.storage import FORMATS, Slot, Target
from glbackend.graph.nodes import Node, owner
from glbackend.graph.plan import Step, plan
from glbackend.runtime.engine import host_elements
from glbackend.webgl.constants import fold_constants
from glbackend.webgl.recorder import Input, Trace
from glbackend.webgl.textures import Textures

# WebGL 2 promises the first; a module asks for more only if a tensor needs it.
_TEXTURE_SIDES = (2048, 4096, 8192, 16384)


def manifest(trace: Trace) -> dict[str, Any]:
    """The value of runtime.js's PLAN."""
    results = [*trace.outputs, *(check.indices for check in trace.checks)]
    constant = fold_constants(results, trace.numpy)
    steps = plan([*results, *constant], alone=constant)
    wiring = _wire(steps, [*trace.inputs, *results])
    inputs = [wiring.slot(node) for node in trace.inputs if node.size]
    constants = [node for node in wiring.slots if node.buffer and type(node) is not Input]
    at_load, each_run, varying = _split(wiring.passes, inputs)

    downloaded = {wiring.slot(node) for node in results if node.size}
    read_by_run = {slot for launch in each_run for slot in launch.inputs.values()}
    textures = Textures(kept=downloaded | (read_by_run - varying))
    textures.assign(map(wiring.slot, constants), at_load)
    textures.assign(inputs, each_run)
    in_use = {textures.numbers[slot] for slot in downloaded | read_by_run | varying}

    writer = _Writer(wiring, textures.numbers)
    return {
        "inputs": [writer.upload(node) for node in trace.inputs],
        "outputs": [writer.download(node) for node in trace.outputs],
        "checks": [
            {"indices": writer.download(indices), "size": size, "axis": axis}
            for indices, size, axis in trace.checks
        ],
        "atLoad": [writer.draw(launch) for launch in at_load],
        "eachRun": [writer.draw(launch) for launch in each_run],
        "side": max((max(kind.width, kind.rows) for kind in textures.kinds), default=0),
        "units": max([1, *(len(launch.inputs) for launch in wiring.passes)]),
        "textures": textures.kinds,
        "onlyForLoad": sorted(set(range(len(textures.kinds))) - in_use),
        "framebuffers": list(writer.framebuffers),
        "vertexShader": vertex_shader(Shell.WEBGL),
        "fragmentShaders": [shader(program.body(), Shell.WEBGL) for program in writer.programs],
        "constants": [writer.upload(node) | {"base64": _encoded(node)} for node in constants],
    }


class _Wiring:
    """The passes of all the kernels, joined so that each value has one slot."""

    def __init__(self, steps: list[Step], ends: list[Node], max_side: int) -> None:
        self._target = Target(lanes=4, max_side=max_side, profile=WEBGL)
        self.slots: dict[Node, Slot] = {}
        self.passes: list[Pass] = []
        for step in steps:
            self._add(step)
        for node in ends:
            if node.size:
                self.slot(node)

    def slot(self, node: Node) -> Slot:
        node = owner(node)
        if node not in self.slots:
            self.slots[node] = self._target.slot(node.dtype, node.size)
        return self.slots[node]

    def _add(self, step: Step) -> None:
        passes, inputs, outputs = glsl.lower(step.kernel, self._target)
        joined = dict(zip(inputs, map(self.slot, step.inputs), strict=True))
        for launch in passes:
            samplers = {name: joined.get(slot, slot) for name, slot in launch.inputs.items()}
            self.passes.append(launch._replace(inputs=samplers))
        for node, output in zip(step.outputs, outputs, strict=True):
            self.slots[node] = joined.get(output, output)


def _wire(steps: list[Step], ends: list[Node]) -> _Wiring:
    for side in _TEXTURE_SIDES[:-1]:
        try:
            return _Wiring(steps, ends, side)
        except OutOfMemoryError:
            continue
    return _Wiring(steps, ends, _TEXTURE_SIDES[-1])


def _split(passes: list[Pass], inputs: list[Slot]) -> tuple[list[Pass], list[Pass], set[Slot]]:
    """The passes that no input reaches, those that one does, and the slots that a run writes."""
    at_load, each_run, varying = [], [], set(inputs)
    for launch in passes:
        if varying.isdisjoint(launch.inputs.values()):
            at_load.append(launch)
        else:
            each_run.append(launch)
            varying.update(launch.outputs)
    return at_load, each_run, varying


class _Writer:
    """Describes transfers and draws, and numbers the programs and framebuffers that they use."""

    def __init__(self, wiring: _Wiring, textures: dict[Slot, int]) -> None:
        self._wiring = wiring
        self._textures = textures
        self.programs: dict[Program, int] = {}
        self.framebuffers: dict[tuple[int, ...], int] = {}

    def upload(self, node: Node) -> dict[str, Any]:
        return self._transfer(node, FORMATS[node.dtype].stored)

    def download(self, node: Node) -> dict[str, Any]:
        # WebGL 2 promises to read a texture only in 32-bit channels.
        described = self._transfer(node, np.dtype(f"{FORMATS[node.dtype].stored.kind}4"))
        if node.size:
            described["texels"]["framebuffer"] = self._framebuffer([self._wiring.slot(node)])
        return described

    def draw(self, launch: Pass) -> dict[str, Any]:
        uniforms = [(name, [unit]) for unit, name in enumerate(launch.inputs)]
        for name, value in launch.uniforms.items():
            words = value if isinstance(value, bytes) else value.encode(())
            uniforms.append((name, np.frombuffer(words, np.int32).tolist()))
        return {
            "program": self.programs.setdefault(launch.program, len(self.programs)),
            "framebuffer": self._framebuffer(launch.outputs),
            "textures": [self._textures[slot] for slot in launch.inputs.values()],
            "uniforms": uniforms,
            "grid": [launch.outputs[0].shift, launch.outputs[0].width, launch.outputs[0].rows],
            "work": launch.work,
        }

    def _framebuffer(self, slots: Iterable[Slot]) -> int:
        targets = tuple(self._textures[slot] for slot in slots)
        return self.framebuffers.setdefault(targets, len(self.framebuffers))

    def _transfer(self, node: Node, channel: DType) -> dict[str, Any]:
        described = {"array": _array(node.dtype), "shape": node.shape, "size": node.size}
        if node.size:
            slot = self._wiring.slot(node)
            described["texels"] = {
                "texture": self._textures[slot],
                "width": slot.width,
                "array": _array(channel),
                "format": "RGBA" if channel.kind == "f" else "RGBA_INTEGER",
                "type": _gl_type(channel),
            }
        return described


def _array(dtype: DType) -> str:
    """The JavaScript array that holds `dtype`."""
    return "Uint8Array" if dtype == BOOL else f"{dtype.name.capitalize()}Array"


def _gl_type(dtype: DType) -> str:
    integer = {1: "BYTE", 2: "SHORT", 4: "INT"}[dtype.itemsize]
    return {"f": "FLOAT", "i": integer, "u": f"UNSIGNED_{integer}"}[dtype.kind]


def _encoded(node: Node) -> str:
    return b64encode(host_elements(node).tobytes()).decode()
