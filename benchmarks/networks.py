"""Two hand-written networks as workloads, with random weights so that nothing is downloaded."""

from collections.abc import Callable
from functools import cache
from math import prod
from types import ModuleType
from typing import Any

import numpy as np

import resnet
from benchmarks import minilm
from benchmarks.workloads import Workload
from photos import load_photo

TOKENS = 64


def _random(shapes: dict[str, tuple[int, ...]]) -> dict[str, np.ndarray]:
    """Weights that keep each layer's values near 1, as trained ones do."""
    rng, weights = np.random.default_rng(0), {}
    for name, shape in shapes.items():
        if len(shape) > 1:
            weights[name] = rng.standard_normal(shape, np.float32) * prod(shape[1:]) ** -0.5
        else:
            middle = 1 if name.endswith(("weight", "running_var")) else 0
            weights[name] = rng.uniform(middle - 0.2, middle + 0.2, shape).astype(np.float32)
    return weights


@cache
def _resnet_weights() -> dict[str, np.ndarray]:
    shapes = {"fc.weight": (1000, 512), "fc.bias": (1000,)}

    def convolution(filters: str, norm: str, outputs: int, inputs: int, side: int) -> None:
        shapes[f"{filters}.weight"] = (outputs, inputs, side, side)
        for part in ("weight", "bias", "running_mean", "running_var"):
            shapes[f"{norm}.{part}"] = (outputs,)

    convolution("conv1", "bn1", 64, 3, 7)
    inputs = 64
    for layer, width in enumerate((64, 128, 256, 512), 1):
        for name in (f"layer{layer}.0", f"layer{layer}.1"):
            convolution(f"{name}.conv1", f"{name}.bn1", width, inputs, 3)
            convolution(f"{name}.conv2", f"{name}.bn2", width, width, 3)
            if inputs != width:
                convolution(f"{name}.downsample.0", f"{name}.downsample.1", width, inputs, 1)
            inputs = width
    return _random(shapes)


@cache
def _minilm_weights() -> dict[str, np.ndarray]:
    width = 384
    layers = {"embeddings.LayerNorm": (width,)}
    for layer in range(minilm.LAYERS):
        for part, shape in {
            "attention.self.query": (width, width),
            "attention.self.key": (width, width),
            "attention.self.value": (width, width),
            "attention.output.dense": (width, width),
            "attention.output.LayerNorm": (width,),
            "intermediate.dense": (4 * width, width),
            "output.dense": (width, 4 * width),
            "output.LayerNorm": (width,),
        }.items():
            layers[f"encoder.layer.{layer}.{part}"] = shape
    tables = {"word": 30522, "position": 512, "token_type": 2}
    shapes = {f"embeddings.{name}_embeddings.weight": (n, width) for name, n in tables.items()}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return _random(shapes)


def on_any_library(module: ModuleType, function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, with `xp` standing in for the `gl` that its module calls."""

    def run(xp: Any, *arguments: Any) -> Any:
        original, module.gl = module.gl, xp
        try:
            return function(*arguments)
        finally:
            module.gl = original

    return run


def _sentence(_: int) -> list[np.ndarray]:
    tokens = np.random.default_rng(0).integers(1000, 30000, (1, TOKENS), np.int32)
    return [tokens, np.ones(tokens.shape, bool)]


NETWORKS = [
    Workload(
        "resnet-18",
        lambda _: [resnet.prepare(load_photo())],
        on_any_library(resnet, resnet.logits),
        only_size=3 * resnet.SIDE**2,
        weights=_resnet_weights,
    ),
    Workload(
        "minilm",
        _sentence,
        on_any_library(minilm, minilm.embeddings),
        only_size=TOKENS,
        weights=_minilm_weights,
    ),
]
