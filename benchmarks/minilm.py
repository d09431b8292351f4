"""all-MiniLM-L6-v2, a six-layer BERT, as a pure function of tensors."""

from collections.abc import Mapping

import glbackend as gl

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
LAYERS = 6
HEADS = 12

Weights = Mapping[str, gl.Tensor]


def embeddings(weights: Weights, tokens: gl.Tensor, mask: gl.Tensor) -> gl.Tensor:
    """A unit vector for each sentence, (batch, 384).

    `tokens` is int32 and `mask` bool, both (batch, length). The mask is False over padding.
    """
    x = (
        gl.take(weights["embeddings.word_embeddings.weight"], gl.reshape(tokens, -1), axis=0)
        + weights["embeddings.token_type_embeddings.weight"][0]
    )
    x = gl.reshape(x, (*tokens.shape, -1))
    x = x + weights["embeddings.position_embeddings.weight"][: tokens.shape[1]]
    x = normalize(weights, "embeddings", x)
    for layer in range(LAYERS):
        x = encode(weights, f"encoder.layer.{layer}", x, mask)
    # The mean over the tokens points the same way as their sum.
    total = gl.sum(gl.where(mask[:, :, None], x, 0.0), axis=1)
    return total * gl.rsqrt(gl.sum(total * total, axis=-1, keepdims=True))


def encode(weights: Weights, name: str, x: gl.Tensor, mask: gl.Tensor) -> gl.Tensor:
    attended = attend(weights, f"{name}.attention.self", x, mask)
    x = x + linear(weights, f"{name}.attention.output.dense", attended)
    x = normalize(weights, f"{name}.attention.output", x)
    hidden = gl.gelu(linear(weights, f"{name}.intermediate.dense", x))
    return normalize(weights, f"{name}.output", x + linear(weights, f"{name}.output.dense", hidden))


def attend(weights: Weights, name: str, x: gl.Tensor, mask: gl.Tensor) -> gl.Tensor:
    batch, length, width = x.shape

    def heads(role: str) -> gl.Tensor:
        split = gl.reshape(linear(weights, f"{name}.{role}", x), (batch, length, HEADS, -1))
        return gl.permute_dims(split, (0, 2, 1, 3))

    scores = heads("query") @ heads("key").mT * (width // HEADS) ** -0.5
    attention = gl.nn.softmax(gl.where(mask[:, None, None, :], scores, -float("inf")))
    return gl.reshape(gl.permute_dims(attention @ heads("value"), (0, 2, 1, 3)), x.shape)


def linear(weights: Weights, name: str, x: gl.Tensor) -> gl.Tensor:
    return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]


def normalize(weights: Weights, name: str, x: gl.Tensor) -> gl.Tensor:
    weight, bias = weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]
    return gl.nn.layer_norm(x, x.shape[-1], weight, bias, eps=1e-12)
