"""An encoder after each of ONNX Runtime's tools. Each function writes `target` from `source`."""

from collections.abc import Callable
from pathlib import Path

import onnx


def extended(source: str, target: Path) -> None:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])


def bert(source: str, target: Path) -> None:
    from onnxruntime.transformers.optimizer import optimize_model

    optimize_model(source, "bert").save_model_to_file(str(target))


def float16(source: str, target: Path) -> None:
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = OnnxModel(onnx.load(source))
    model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    model.save_model_to_file(str(target))


def int8(source: str, target: Path) -> None:
    from onnxruntime.quantization import quantize_dynamic

    # From a proto, since the quantizer writes beside a file that it is given.
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantize_dynamic(onnx.load(source), target, extra_options=options)


def int4(source: str, target: Path) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32)
    quantizer.process()
    quantizer.model.save_model_to_file(str(target))


def converted(source: str, folder: Path, *tools: Callable[[str, Path], None]) -> str:
    """Apply the tools in turn, and give the last file's path."""
    for tool in tools:
        tool(source, target := folder / f"{Path(source).stem}_{tool.__name__}.onnx")
        source = str(target)
    return source
