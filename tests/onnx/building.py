"""Small models, written in ONNX's text form, and ways to measure a run."""

import numpy as np
from onnx import numpy_helper, parser


def model_of(text, opset=21, **weights):
    """`text` is a graph without its name: (inputs) => (outputs) { nodes }."""
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> graph {text}')
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in weights.items())
    return model


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def worst_error(result, expected):
    """As a share of the largest value."""
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    return np.abs(result - expected).max() / np.abs(expected).max()


def second_run(backend, run):
    """The launches and the downloads of a call that has been traced."""
    run()
    before = backend.stats()
    run()
    after = backend.stats()
    return after.launches - before.launches, after.downloads - before.downloads
