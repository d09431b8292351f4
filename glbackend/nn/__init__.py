"""Layers of neural networks, in NCHW and with PyTorch's argument names."""

from glbackend.nn.convolution import conv2d
from glbackend.nn.normalization import layer_norm, log_softmax, logsumexp, softmax
from glbackend.nn.padding import pad
from glbackend.nn.pooling import avg_pool2d, max_pool2d

__all__ = [
    "avg_pool2d",
    "conv2d",
    "layer_norm",
    "log_softmax",
    "logsumexp",
    "max_pool2d",
    "pad",
    "softmax",
]
