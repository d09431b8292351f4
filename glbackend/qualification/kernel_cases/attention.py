"""The kernel cases of attention."""

from functools import partial
from typing import Any

import glbackend as gl
from glbackend.qualification.kernel_checks import KernelCase, RandomInput


def _heads(queries: int, keys: int, size: int, dtype: str = "float32") -> tuple[RandomInput, ...]:
    return tuple(RandomInput((2, 3, count, size), dtype) for count in (queries, keys, keys))


def _causal(xp: Any, *heads: Any) -> Any:
    return xp.nn.scaled_dot_product_attention(*heads, is_causal=True)


def _padded(xp: Any, query: Any, key: Any, value: Any, padding: Any) -> Any:
    return xp.nn.scaled_dot_product_attention(query, key, value, padding > -0.5)


def _biased(xp: Any, query: Any, key: Any, value: Any, bias: Any) -> Any:
    return xp.nn.scaled_dot_product_attention(query, key, value, bias.T)


def _decoding(xp: Any, query: Any, key: Any, value: Any, lengths: Any) -> Any:
    return xp.nn.scaled_dot_product_attention(
        query, key[:, :1], value[:, :1], enable_gqa=True, key_length=lengths
    )


def _gradients(xp: Any, query: Any, key: Any, value: Any, g: Any) -> Any:
    if xp is gl:
        return gl.vjp(partial(_causal, gl), query, key, value)[1](g)
    weights = _causal(xp, query, key, xp.eye(key.shape[-2]))
    slopes = g @ value.mT
    slopes = weights * (slopes - (weights * slopes).sum(-1, keepdims=True)) / key.shape[-1] ** 0.5
    return slopes @ key, slopes.mT @ query, weights.mT @ g


_LENGTHS = RandomInput((2, 1), "int32", 1, 2051)

CASES = [
    KernelCase("causal attention", _causal, _heads(197, 197, 64), 4e-6),
    KernelCase(
        "masked attention", _padded, (*_heads(67, 131, 30), RandomInput((2, 1, 1, 131))), 4e-6
    ),
    KernelCase("biased attention", _biased, (*_heads(67, 131, 128), RandomInput((131, 67))), 4e-6),
    KernelCase("attention over a cache", _decoding, (*_heads(1, 2051, 64), _LENGTHS), 4e-6),
    KernelCase(
        "attention's gradient",
        _gradients,
        (*_heads(131, 131, 32), RandomInput((2, 3, 131, 32))),
        4e-6,
    ),
    KernelCase("float64 attention", _causal, _heads(35, 35, 16, "float64"), 1e-14),
]
