"""Layers of neural networks, in NCHW and with PyTorch's argument names."""

from glbackend.nn.convolution import conv2d

__all__ = ["conv2d"]
