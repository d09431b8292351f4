"""The examples' two networks as workloads, with their published weights."""

from collections.abc import Callable
from functools import cache, partial
from types import ModuleType
from typing import Any

import numpy as np
from safetensors.numpy import load_file

import minilm
import resnet
from benchmarks.workloads import Workload
from photos import load_photo
from pretrained import model_file

TOKENS = 64


@cache
def _weights(repository: str) -> dict[str, np.ndarray]:
    arrays = load_file(model_file(repository, "model.safetensors"))
    return {name: array for name, array in arrays.items() if array.dtype.kind == "f"}


def _on_any_library(module: ModuleType, function: Callable[..., Any]) -> Callable[..., Any]:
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
        _on_any_library(resnet, resnet.logits),
        only_size=3 * resnet.SIDE**2,
        weights=partial(_weights, resnet.REPOSITORY),
    ),
    Workload(
        "minilm",
        _sentence,
        _on_any_library(minilm, minilm.embeddings),
        only_size=TOKENS,
        weights=partial(_weights, minilm.REPOSITORY),
    ),
]
