"""Saved networks in Chromium: how they load and block, and their speed beside onnxruntime-web."""

import json
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from benchmarks.networks import NETWORKS
from benchmarks.tables import table
from pretrained import model_file
from tests.support import chromium

ROOT = Path(__file__).resolve().parents[1]
ORT = ROOT / "node_modules/onnxruntime-web"
TOKENS = 32
TOLERANCE = 1e-4  # of the largest result

_ENGINES = ("glbackend", "onnxruntime-web, WebGL", "onnxruntime-web, WebAssembly")
_CALL = """async (address, name, ...given) =>
    (await import(`${address}/browser_models.js`))[name](...given)"""

Feeds = dict[str, np.ndarray]


def _minilm(path: Path) -> Feeds:
    shutil.copy(model_file("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)
    ids = np.random.default_rng(0).integers(1000, 30000, (1, TOKENS))
    return {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}


def _resnet(path: Path) -> Feeds:
    """The examples' ResNet-18 with random weights, and its batch norms folded as exporters do."""
    weights, nodes, folded = NETWORKS[0].weights(), [], {}

    def op(kind: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"value{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def convolve(x: str, name: str, norm: str, stride: int) -> str:
        scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        folded[name] = weights[f"{name}.weight"] * scale[:, None, None, None]
        folded[norm] = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
        side = folded[name].shape[-1]
        window = {"kernel_shape": [side] * 2, "strides": [stride] * 2, "pads": [side // 2] * 4}
        return op("Conv", x, name, norm, **window)

    x = op("Relu", convolve("image", "conv1", "bn1", 2))
    x = op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for name in (f"layer{layer}.{block}" for layer in (1, 2, 3, 4) for block in (0, 1)):
        stride = 2 if f"{name}.downsample.0.weight" in weights else 1
        y = op("Relu", convolve(x, f"{name}.conv1", f"{name}.bn1", stride))
        y = convolve(y, f"{name}.conv2", f"{name}.bn2", 1)
        if stride > 1:
            x = convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        x = op("Relu", op("Add", x, y))
    x = op("Gemm", op("Flatten", op("GlobalAveragePool", x)), "fc.weight", "fc.bias", transB=1)
    folded |= {name: weights[name] for name in ("fc.weight", "fc.bias")}
    (image,) = NETWORKS[0].inputs(0)
    graph = helper.make_graph(
        nodes,
        "resnet-18",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, image.shape)],
        [helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, (1, 1000))],
        [numpy_helper.from_array(array, name) for name, array in folded.items()],
    )
    opsets = [helper.make_opsetid("", 11)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=7), path)
    return {"image": image}


NETWORK_FILES = {"ResNet-18": _resnet, f"MiniLM, {TOKENS} tokens": _minilm}


def _save(folder: Path, feeds: Feeds) -> None:
    """Runs the command that a user would."""
    shapes = [f"--shape={name}={','.join(map(str, x.shape))}" for name, x in feeds.items()]
    command = ["-m", "glbackend.onnx", folder / "model.onnx", "--webgl", folder, *shapes]
    subprocess.run([sys.executable, *command], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)


def _call(name: str, *arguments: Any) -> Any:
    """Calls a function of browser_models.js in a new browser. A path becomes its address."""
    with chromium.open_page("--enable-precise-memory-info") as page:
        given = [page.serve(x) if isinstance(x, Path) else x for x in arguments]
        return page.call(_CALL, page.serve(ROOT / "benchmarks"), name, *given)


def _steps(label: str, folder: Path, inputs: list[np.ndarray]) -> Iterator[list[str]]:
    for step, x in _call("loadAndRun", folder, inputs).items():
        blocked = f"{x['result'] / x['time']:.1%}" if "result" in x else ""
        times = [f"{x['time']:,.0f}", blocked, f"{x['longest']:,.0f}"]
        yield [label, step, *times, f"{x['heap'] / 1e6:,.0f}"]


def loading() -> str:
    with TemporaryDirectory() as name:
        folder = Path(name)
        feeds = _minilm(folder / "model.onnx")
        _save(folder, feeds)
        size = sum(path.stat().st_size for path in folder.glob("*.bin"))
        rows = list(_steps(f"saved, {size / 1e6:.0f} MB", folder, list(feeds.values())))
    header = ["MiniLM", "step", "ms", "blocked", "longest block, ms", "peak heap, MB"]
    return table(header, rows)


def _race(network: str, rounds: int) -> Iterator[list[str]]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        feeds = NETWORK_FILES[network](folder / "model.onnx")
        _save(folder, feeds)
        want = onnxruntime.InferenceSession(folder / "model.onnx").run(None, feeds)[0].ravel()
        inputs = {name: {"data": x, "shape": x.shape} for name, x in feeds.items()}
        found = _call("race", ORT / "dist", folder, inputs, rounds)
    for engine, x in zip(_ENGINES, found, strict=True):
        if "error" in x:
            if engine == "glbackend":
                sys.exit(f"{network}: {x['error']}")
            yield [network, engine, f"cannot run it: {x['error'].splitlines()[0]}", "", "", ""]
            continue
        error = np.abs(x["result"] - want).max() / np.abs(want).max()
        if engine == "glbackend" and not error <= TOLERANCE:
            sys.exit(f"{network}: off by {error:.1e} of the largest result")
        times = (x["load"], x["first"], statistics.median(x["times"]))
        yield [network, engine, *(f"{time:,.0f}" for time in times), f"{error:.0e}"]


def networks(rounds: int) -> str:
    version = json.loads((ORT / "package.json").read_text(encoding="utf-8"))["version"]
    header = ["network", "engine", "load, ms", "first run, ms", "run, ms", "error"]
    rows = [row for network in NETWORK_FILES for row in _race(network, rounds)]
    return f"onnxruntime-web {version}; medians of {rounds}.\n\n{table(header, rows)}"
