"""Ops that make a tensor: constants, ranges and random numbers."""

import numpy as np

import glbackend as gl
from glbackend import Tensor
from glbackend.array.arguments import widen_half
from glbackend.core.dtypes import FLOAT32, Array, DType
from glbackend.onnx.operators import op
from glbackend.onnx.values import Floats, Ints, Value, as_tensor, cast
from glbackend.random.generator import Generator


@op("Constant")
def constant(
    *,
    value: Array | None = None,
    sparse_value: Array | None = None,
    value_float: float | None = None,
    value_floats: Floats | None = None,
    value_int: int | None = None,
    value_ints: Ints | None = None,
) -> Array:
    given = [x for x in (value, sparse_value) if x is not None]
    given += [np.array(x, np.float32) for x in (value_float, value_floats) if x is not None]
    given += [np.array(x, np.int64) for x in (value_int, value_ints) if x is not None]
    if len(given) != 1:
        raise ValueError(f"it needs one value, not {len(given)}")
    return given[0]


@op("ConstantOfShape")
def constant_of_shape(shape: Ints, *, value: Array | None = None) -> Tensor:
    return gl.zeros(shape) if value is None else gl.full(shape, value.item(), dtype=value.dtype)


@op("EyeLike")
def eye_like(x: Value, *, k: int, dtype: DType | None = None) -> Tensor:
    rows, columns = x.shape
    return gl.eye(rows, columns, k=k, dtype=dtype or x.dtype)


@op("Range")
def arange(start: Array, limit: float, delta: float, *, stash_type: DType = FLOAT32) -> Tensor:
    """Make a range. Each element is rounded once, which is as accurate as any `stash_type`."""
    return gl.arange(start.item(), limit, delta, dtype=start.dtype)


@op("RandomNormal")
def normal(*, shape: Ints, dtype: DType, mean: float, scale: float, generator: Generator) -> Tensor:
    return cast(generator.normal(mean, scale, shape), dtype)


@op("RandomNormalLike")
def normal_like(
    x: Value, *, dtype: DType | None = None, mean: float, scale: float, generator: Generator
) -> Tensor:
    return cast(generator.normal(mean, scale, x.shape), dtype or x.dtype)


@op("RandomUniform")
def uniform(*, shape: Ints, dtype: DType, low: float, high: float, generator: Generator) -> Tensor:
    return cast(generator.uniform(low, high, shape), dtype)


@op("RandomUniformLike")
def uniform_like(
    x: Value, *, dtype: DType | None = None, low: float, high: float, generator: Generator
) -> Tensor:
    return cast(generator.uniform(low, high, x.shape), dtype or x.dtype)


@op("Bernoulli")
def bernoulli(p: Tensor, *, dtype: DType | None = None, generator: Generator) -> Tensor:
    return cast(generator.random(p.shape) < p, dtype or p.dtype)


@op("Multinomial")
def multinomial(logits: Tensor, *, dtype: DType, sample_size: int, generator: Generator) -> Tensor:
    totals = gl.cumulative_sum(gl.nn.softmax(widen_half(logits)), axis=1)[:, None, :]
    draws = generator.random((logits.shape[0], sample_size, 1)) * totals[..., -1:]
    return cast(gl.count_nonzero(totals[..., :-1] <= draws, axis=-1), dtype)


@op("Dropout")
def dropout_in_inference(x: Tensor, *, ratio: float) -> list[Tensor]:
    """Drop nothing: before opset 12 a model cannot ask for training mode."""
    return [x, gl.ones_like(x)]


@op("Dropout", since=10)
def dropout_with_bool_mask(x: Tensor, *, ratio: float) -> list[Tensor]:
    return [x, gl.ones(x.shape, dtype=gl.bool)]


@op("Dropout", since=12)
def dropout(
    x: Tensor, ratio: Value | None = None, training: bool | None = None, *, generator: Generator
) -> list[Tensor]:
    if not training:
        return [x, gl.ones(x.shape, dtype=gl.bool)]
    share = as_tensor(np.array(0.5, x.dtype) if ratio is None else ratio)
    kept = generator.random(x.shape) >= share
    return [cast(x * kept / (1 - share), x.dtype), kept]
