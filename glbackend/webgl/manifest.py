"""Describes a model's passes, shaders and textures as the plain data that the runtime runs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from glbackend.core.driver_profile import WEBGL
from glbackend.core.dtypes import FLOAT32, PLANES
from glbackend.core.errors import OutOfMemoryError
from glbackend.glsl.batches import Batch
from glbackend.glsl.self_check import FLOATS
from glbackend.glsl.shells import Shell, vertex_shader
from glbackend.glsl.storage import Target
from glbackend.graph.checks import IndexInRange
from glbackend.graph.nodes import Check, Node
from glbackend.runtime.engine import host_elements
from glbackend.runtime.executable import Task
from glbackend.runtime.plans import Plan
from glbackend.webgl import pictures
from glbackend.webgl.baking import baked
from glbackend.webgl.objects import Draw, Objects, texture_format, typed_array
from glbackend.webgl.runs import RunWriter, Word, flattened
from glbackend.webgl.tracing import TracedModel, TracedShape
from glbackend.webgl.weights import Weight

# WebGL 2 promises the first; a module asks for more only if a tensor needs it.
_TEXTURE_SIDES = (2048, 4096, 8192, 16384)


class Manifest(NamedTuple):
    plan: dict[str, Any]  # the runtime's PLAN, but for its files
    weights: list[Weight]


def manifest(model: TracedModel) -> Manifest:
    """Describe a model for the runtime, with the smallest texture limit that its tensors fit."""
    for side in _TEXTURE_SIDES[:-1]:
        try:
            return _manifest(model, Target(4, side, WEBGL))
        except OutOfMemoryError:
            continue
    return _manifest(model, Target(4, _TEXTURE_SIDES[-1], WEBGL))


def _manifest(model: TracedModel, target: Target) -> Manifest:
    objects = Objects()
    state: list[list[int]] = []
    resets: list[tuple[int, int]] = []
    for initial in model.state:
        slot = target.slot(initial.dtype, initial.size)
        state.append(list(map(objects.new_texture, slot.planes)))
        resets += zip(objects.constant(slot, host_elements(initial)), state[-1], strict=True)
    shapes = [
        _ShapeWriter(model, each, target, objects, state).described() for each in model.shapes
    ]
    self_check = _self_check(objects, target)
    copies = [(objects.framebuffer(source), to) for source, to in resets]
    in_use = {texture for pair in resets for texture in pair}
    in_use.update(*(_textures_used(shape, objects) for shape in shapes))
    runs = [[x for x in flattened(shape["eachRun"]) if "program" in x] for shape in shapes]
    # Programs are compiled in this order, and `load` waits only for those that it draws with.
    others = [*self_check["eachRun"], *objects.at_load, *_picture_draws(shapes)]
    shaders = baked(list(objects.programs), runs, others)
    first = model.shapes[0]
    plan = {
        "inputs": _listed(model.input_names, [shape.inputs for shape in model.shapes]),
        "outputs": _listed(first.output_names, [shape.outputs for shape in model.shapes]),
        "named": first.is_named,
        "shapes": shapes,
        "selfCheck": self_check,
        "atLoad": objects.at_load,
        "resets": copies,
        "side": max(max(slot.width, slot.rows) for slot in objects.textures),
        "units": max(len(draw["textures"]) for draws in (*runs, others) for draw in draws),
        "formats": objects.formats(),
        "textures": [(texture_format(slot), slot.width, slot.rows) for slot in objects.textures],
        "onlyForLoad": sorted(set(range(len(objects.textures))) - in_use),
        "framebuffers": list(objects.framebuffers),
        "vertexShader": vertex_shader(Shell.WEBGL),
        "fragmentShaders": shaders,
    }
    return Manifest(plan, objects.weights)


def _listed(names: Sequence[str], shapes: Sequence[Sequence[Node]]) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "dtype": nodes[0].dtype.name,
            "array": typed_array(nodes[0].dtype),
            "shapes": [node.shape for node in nodes],
        }
        for name, *nodes in zip(names, *shapes, strict=True)
    ]


def _picture_draws(shapes: Sequence[dict[str, Any]]) -> Iterator[Draw]:
    for shape in shapes:
        yield from (x["fromPicture"] for x in shape["inputs"] if "fromPicture" in x)
        yield from (draw for x in shape["outputs"] for draw in x.get("toCanvas", ()))


def _textures_used(shape: dict[str, Any], objects: Objects) -> Iterator[int]:
    targets = list(objects.framebuffers)
    for value in (*shape["inputs"], *shape["outputs"], *shape["checks"]):
        yield from value["textures"]
    for command in flattened([*shape["eachRun"], {"copies": shape["updates"]}]):
        if "program" in command:
            yield from (*command["textures"], *targets[command["framebuffer"]])
        elif isinstance(count := command.get("steps"), dict):
            yield from (x for at in count["framebuffers"] for x in targets[at])
        for source, to in command.get("copies", ()):
            yield from (*targets[source], to)


def _self_check(objects: Objects, target: Target) -> dict[str, Any]:
    """Describe the self-check as one more shape. Floats are given as their bits, NaN as None."""
    (work,) = FLOATS.lowered(target).passes
    a, b, found = map(objects.new_texture, (*work.inputs.values(), *work.outputs))
    expected, framebuffer = FLOATS.column("expected"), objects.framebuffer(found)
    bits = np.where(np.isnan(expected), np.array(None), expected.view(np.int32)).reshape(-1, 4)
    rows = zip(FLOATS.rows, bits.tolist(), strict=True)
    column = {"array": typed_array(FLOAT32), "size": expected.size}
    return {
        "inputs": [column | {"textures": [texture]} for texture in (a, b)],
        "eachRun": [objects.draw(work, [a, b]) | {"framebuffer": framebuffer}],
        "outputs": [column | {"framebuffers": [framebuffer]}],
        "checks": [],
        "operands": [FLOATS.column(name).view(np.int32).tolist() for name in "ab"],
        "expected": [(x, row.steps, row.fault) for row, lanes in rows for x in lanes],
    }


class _ShapeWriter(RunWriter):
    """Describes the transfers and draws of one shape's run."""

    def __init__(
        self,
        model: TracedModel,
        shape: TracedShape,
        target: Target,
        objects: Objects,
        state: list[list[int]],
    ) -> None:
        self._shape, self._state, graph = shape, state, shape.graph
        results = [node for node in graph.wanted if node.size]
        plan = Plan(graph.arguments, results, True, target, is_replayed=True)
        words = {
            variable: Word(first, [x.random_draws.get(stream, 0) for x in model.shapes], (), shift)
            for variable, (stream, first, shift) in shape.counters.items()
        }
        super().__init__(plan, objects, shape.variables, words, Counter())
        numbers = self._executable.numbers
        self._stored = {numbers[node]: node for node in plan.fixed}
        self._values = numbers | dict(zip(results, self._executable.results, strict=True))
        self._textures = {numbers[node]: state[at] for at, node in shape.state_read.items()}

    def described(self) -> dict[str, Any]:
        setup = self._executable.setup
        at_load = list(takewhile(lambda task: isinstance(task.work, Batch), setup))
        for task in at_load:
            self._add_to_load(task)
        each_run = self.commands([*setup[len(at_load) :], *self._executable.tasks])
        return {
            "inputs": list(map(self._input, self._shape.inputs)),
            "eachRun": each_run,
            "outputs": list(map(self._output, self._shape.outputs)),
            "checks": list(map(self._check, self._shape.graph.checks)),
            "updates": self._updates(),
        }

    def _add_to_load(self, task: Task) -> None:
        """Have a task drawn at load, into textures of its own, which other shapes can share."""
        batch = task.work
        assert isinstance(batch, Batch)
        textures = dict(enumerate(at for value in task.inputs for at in self._planes(value)))
        for launch in batch.launches:
            draw = self._objects.draw(launch.work, [textures[at] for at in launch.reads])
            written = self._objects.drawn_at_load(draw, launch.work.outputs)
            textures.update(zip(launch.writes, written, strict=True))
        outputs = batch.by_output(textures[at] for at in batch.outputs)
        self._textures.update(zip(task.outputs, outputs, strict=True))

    def _input(self, node: Node) -> dict[str, Any]:
        described = self._tensor(node)
        described["length"] = node.size * (PLANES[node.dtype] if node.dtype.kind == "c" else 1)
        if pictures.is_picture(node):
            (texture,) = described["textures"]
            work = pictures.from_picture(node.shape, self._objects.textures[texture])
            framebuffer = self._objects.framebuffer(texture)
            described["fromPicture"] = self._objects.draw(work, [None]) | {
                "framebuffer": framebuffer
            }
        return described

    def _output(self, node: Node) -> dict[str, Any]:
        described = self._tensor(node)
        textures = described["textures"]
        described["framebuffers"] = list(map(self._objects.framebuffer, textures))
        if pictures.is_picture(node):
            slot = self._target.slot(node.dtype, node.size)
            described["toCanvas"] = [
                self._objects.draw(pictures.to_canvas(node.shape, slot, premultiplied), textures)
                for premultiplied in (False, True)
            ]
        return described

    def _check(self, check: Check) -> dict[str, Any]:
        rule, value = check.rule, self._output(check.value)
        if not isinstance(rule, IndexInRange):
            return value | {"message": str(rule.error(1))}
        message = str(rule.error(1)).replace("1", "{}", 1)
        return value | {"message": message, "index": typed_array(rule.dtype)}

    def _updates(self) -> list[tuple[int, int]]:
        """List the copies, each from a framebuffer to a texture, that store the new state."""
        held = {texture for textures in self._state for texture in textures}
        saves, writes = [], []
        for at, node in self._shape.state_written.items():
            for source, to in zip(self._tensor(node)["textures"], self._state[at], strict=True):
                if source in held:  # as in a swap, an earlier copy could overwrite it
                    saves.append((source, self._scratch(self._objects.textures[source])))
                writes.append((saves[-1][1] if source in held else source, to))
        return [(self._objects.framebuffer(source), to) for source, to in (*saves, *writes)]

    def _tensor(self, node: Node) -> dict[str, Any]:
        textures = self._planes(self._values[node]) if node.size else []
        array = typed_array(node.dtype)
        return {"array": array, "shape": node.shape, "size": node.size, "textures": textures}

    def _planes(self, value: int) -> list[int]:
        if value not in self._textures:
            self._textures[value] = (
                self._objects.constant(self._slot(value), host_elements(self._stored[value]))
                if value in self._stored
                else self._new(value)
            )
        return self._textures[value]
