"""Layers and losses of neural networks, in NCHW and with PyTorch's arguments.

Softmax, normalization, losses and averages compute float16 in float32, and round once. They take
integers as float32, or as float64 for 64-bit data, and raise TypeError for complex numbers.
"""

from glbackend.nn.attention import scaled_dot_product_attention
from glbackend.nn.channel_norms import batch_norm, group_norm, instance_norm
from glbackend.nn.convolution import conv1d, conv2d
from glbackend.nn.dropout import dropout
from glbackend.nn.embedding import embedding
from glbackend.nn.grid_sampling import grid_sample
from glbackend.nn.layers import linear, prelu, silu
from glbackend.nn.losses import binary_cross_entropy_with_logits, cross_entropy, mse_loss
from glbackend.nn.normalization import layer_norm, log_softmax, logsumexp, rms_norm, softmax
from glbackend.nn.padding import pad
from glbackend.nn.pooling import avg_pool2d, max_pool2d
from glbackend.nn.resizing import interpolate
from glbackend.nn.transposed import conv_transpose1d, conv_transpose2d

__all__ = [
    "avg_pool2d",
    "batch_norm",
    "binary_cross_entropy_with_logits",
    "conv1d",
    "conv2d",
    "conv_transpose1d",
    "conv_transpose2d",
    "cross_entropy",
    "dropout",
    "embedding",
    "grid_sample",
    "group_norm",
    "instance_norm",
    "interpolate",
    "layer_norm",
    "linear",
    "log_softmax",
    "logsumexp",
    "max_pool2d",
    "mse_loss",
    "pad",
    "prelu",
    "rms_norm",
    "scaled_dot_product_attention",
    "silu",
    "softmax",
]
