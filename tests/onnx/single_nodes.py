"""Runs one node here and in ONNX Runtime, and compares the results."""

from itertools import product

import numpy as np
from onnx import ValueInfoProto, helper

from benchmarks.imported import session
from glbackend.onnx import load

RNG = np.random.default_rng(0)


def f(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def levels(dtype, *shape):
    return RNG.integers(np.iinfo(dtype).min // 2, np.iinfo(dtype).max // 2, shape).astype(dtype)


def i(*numbers):
    return np.int64(numbers)


def each(op, opset, /, *inputs, outputs=1, **choices):
    """A case for each mixture of the attributes' values."""
    for values in product(*choices.values()):
        yield op, opset, inputs, outputs, dict(zip(choices, values, strict=True))


def model_of_node(op, opset, inputs, outputs, attributes):
    """Build the model and its feeds. `op` has its domain in front, unless that is ONNX's."""
    domain, _, op_type = op.rpartition(".")
    names = ["" if x is None else f"x{at}" for at, x in enumerate(inputs)]
    feeds = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
    results = [f"y{at}" for at in range(outputs)] if isinstance(outputs, int) else outputs
    given = {key: value for key, value in attributes.items() if value is not None}
    node = helper.make_node(op_type, names, results, domain=domain, **given)
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    graph = helper.make_graph([node], op, declared, [ValueInfoProto(name=y) for y in results if y])
    opsets = [helper.make_opsetid(*entry) for entry in ({domain: 1} | {"": opset}).items()]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets), feeds


def assert_as_onnx_runtime(cases, device, rtol=1e-4, atol=1e-5):
    for op, opset, inputs, outputs, attributes in cases:
        model, feeds = model_of_node(op, opset, inputs, outputs, attributes)
        # With more threads, DynamicQuantizeLSTM gives each one's rows a scale of their own.
        expected = session(model.SerializeToString(), threads=1).run(None, feeds)
        results = load(model, device=device).run(None, feeds)
        for got, want in zip(results, expected, strict=True):
            case = f"{op} in opset {opset} of {[x.shape for x in feeds.values()]} with {attributes}"
            if want.dtype.kind == "f":
                np.testing.assert_allclose(got, want, rtol, atol, err_msg=case, strict=True)
            elif "QLinear" in op and "microsoft" in op:
                # Its kernels order their arithmetic in other ways, which can move a near tie.
                assert (got.dtype, got.shape) == (want.dtype, want.shape), case
                gaps = abs(got.astype(int) - want)
                assert gaps.max() <= 1, case
                assert gaps.sum() <= gaps.size / 100, case
            else:
                np.testing.assert_array_equal(got, want, err_msg=case, strict=True)
