"""Layers of neural networks, in NCHW and with PyTorch's argument names."""

from glbackend.nn.convolution import conv2d
from glbackend.nn.padding import pad

__all__ = ["conv2d", "pad"]
