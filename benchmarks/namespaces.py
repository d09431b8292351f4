"""Each peer under glbackend's names, with its own kernels, so that a workload is written once."""

from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np

import glbackend as gl

_SHARED = [
    "exp",
    "log",
    "tanh",
    "sin",
    "cos",
    "sqrt",
    "where",
    "clip",
    "sum",
    "mean",
    "reshape",
    "roll",
    "fft",
    "float32",
    "uint8",
]

# `compile` takes a function of arrays, and `compile_with` also a network's weights.
_EAGER = {"compile": lambda function: function, "compile_with": partial}


def _namespace(library: Any, **functions: Any) -> SimpleNamespace:
    shared = {name: getattr(library, name) for name in _SHARED}
    return SimpleNamespace(Tensor=Any, **_EAGER | shared | functions)


def _added_at(xp: Any, base: Any, indices: Any, values: Any) -> Any:
    totals = base.copy()
    xp.add.at(totals, indices, values)
    return totals


def for_glbackend(backend: gl.Backend, jit: bool = False) -> SimpleNamespace:
    own = _EAGER | {
        "asarray": backend.asarray,
        "copy": partial(gl.asarray, copy=True),
        "roll": np.roll,  # as in a program that was written for NumPy
    }
    if hasattr(gl, "random"):  # an earlier release has neither
        import glbackend.numpy as gnp

        own["histogram"] = gnp.histogram
        own["added_at"] = partial(_added_at, gnp)
        own["top_k"] = lambda x, k: tuple(gl.top_k(x, k))
        own["standard_normal"] = gl.random.default_rng(0, device=backend).standard_normal
    if jit:
        own["compile"] = gl.jit
        own["compile_with"] = lambda function, weights: gl.jit(partial(function, weights))
    return SimpleNamespace(**{name: getattr(gl, name) for name in [*gl.__all__, "nn"]} | own)


def for_numpy_like(xp: Any, erf: Any, ndimage: Any = None) -> SimpleNamespace:
    """NumPy or CuPy, with the network layers as their users write them."""

    def softmax(x):
        exponentials = xp.exp(x - x.max(-1, keepdims=True))
        return exponentials / exponentials.sum(-1, keepdims=True)

    def layer_norm(x, _, weight=None, bias=None, eps=1e-5):
        y = (x - x.mean(-1, keepdims=True)) / xp.sqrt(x.var(-1, keepdims=True) + eps)
        return y if weight is None else y * weight + bias

    def attention(query, key, value, is_causal):
        scores = query @ key.swapaxes(-1, -2) * query.shape[-1] ** -0.5
        if is_causal:
            scores = xp.where(xp.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
        return softmax(scores) @ value

    def taps(x, side, stride, padding, fill):
        padded = xp.pad(x[0], ((0, 0), (padding,) * 2, (padding,) * 2), constant_values=fill)
        rows, columns = (size - side + 1 for size in padded.shape[1:])
        corners = np.ndindex(side, side)
        return [padded[:, i : i + rows : stride, j : j + columns : stride] for i, j in corners]

    def conv2d(x, weight, stride=1, padding=0, groups=1):
        if groups > 1:  # depthwise
            first, *rest = taps(x, weight.shape[-1], stride, padding, 0)
            factors = weight.reshape(groups, -1, 1, 1).swapaxes(0, 1)
            total = first * factors[0]
            for tap, factor in zip(rest, factors[1:], strict=True):
                total += tap * factor
            return total[None]
        unfolded = xp.stack(taps(x, weight.shape[-1], stride, padding, 0), 1)
        product = weight.reshape(len(weight), -1) @ unfolded.reshape(weight[0].size, -1)
        return product.reshape(1, -1, *unfolded.shape[2:])

    def max_pool2d(x, side, stride, padding):
        return xp.stack(taps(x, side, stride, padding, -np.inf)).max(0)[None]

    def top_k(x, k):
        chosen = xp.argpartition(x, x.size - k)[-k:]
        chosen = chosen[xp.argsort(-x[chosen])]
        return x[chosen], chosen

    generator = cache(lambda: xp.random.default_rng(0))  # JAX has none
    return _namespace(
        xp,
        standard_normal=lambda size: generator().standard_normal(size, xp.float32),
        asarray=xp.asarray,
        ndimage=ndimage,
        astype=lambda x, dtype: x.astype(dtype),
        copy=lambda x: x.copy(),
        take=xp.take,
        cumulative_sum=xp.cumsum,
        sort=xp.sort,
        top_k=top_k,
        added_at=partial(_added_at, xp),
        histogram=xp.histogram,
        permute_dims=xp.transpose,
        relu=lambda x: xp.maximum(x, 0),
        rsqrt=lambda x: 1 / xp.sqrt(x),
        gelu=lambda x: 0.5 * x * (1 + erf(x * 0.5**0.5)),
        nn=SimpleNamespace(
            scaled_dot_product_attention=attention,
            softmax=softmax,
            layer_norm=layer_norm,
            conv2d=conv2d,
            max_pool2d=max_pool2d,
        ),
    )


def for_jax(jax: Any) -> SimpleNamespace:
    xp = for_numpy_like(jax.numpy, jax.scipy.special.erf)
    xp.compile, xp.is_immutable = jax.jit, True
    # JAX would build captured weights into the program, so its users pass them in.
    xp.compile_with = lambda function, weights: partial(jax.jit(function), weights)
    xp.top_k = lambda x, k: tuple(jax.lax.top_k(x, k))
    xp.added_at = lambda base, indices, values: base.at[indices].add(values)
    xp.standard_normal = lambda size: jax.random.normal(jax.random.key(0), (size,))
    xp.nn.conv2d = lambda x, weight, stride=1, padding=0, groups=1: jax.lax.conv_general_dilated(
        x, weight, (stride, stride), [(padding, padding)] * 2, feature_group_count=groups
    )
    return xp


def for_torch(torch: Any, device: str) -> SimpleNamespace:
    functional = torch.nn.functional
    return _namespace(
        torch,
        asarray=partial(torch.as_tensor, device=device),
        standard_normal=partial(torch.randn, device=device),
        astype=torch.Tensor.to,
        copy=torch.Tensor.contiguous,
        reshape=torch.Tensor.reshape,
        cumulative_sum=partial(torch.cumsum, dim=0),
        take=lambda x, indices, axis: torch.index_select(x, axis, indices),
        sort=lambda x: torch.sort(x).values,
        top_k=lambda x, k: tuple(torch.topk(x, k)),
        added_at=lambda base, indices, values: base.index_add(0, indices, values),
        histogram=lambda x, bins, span: (torch.histc(x, bins, *span),),
        permute_dims=torch.permute,
        relu=torch.relu,
        rsqrt=torch.rsqrt,
        gelu=functional.gelu,
        nn=SimpleNamespace(
            softmax=partial(torch.softmax, dim=-1),
            layer_norm=lambda x, size, *rest, **eps: functional.layer_norm(x, [size], *rest, **eps),
            scaled_dot_product_attention=functional.scaled_dot_product_attention,
            conv2d=functional.conv2d,
            batch_norm=functional.batch_norm,
            linear=functional.linear,
            cross_entropy=functional.cross_entropy,
            max_pool2d=functional.max_pool2d,
        ),
    )
