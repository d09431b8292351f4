"""ResNet-18 as a pure function of tensors. The weights have timm's and torchvision's names."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import glbackend as gl

REPOSITORY = "timm/resnet18.a1_in1k"

# How the model's authors prepare a photograph.
SIDE = 224
CROP_FRACTION = 0.95
MEAN = np.float32([0.485, 0.456, 0.406])
DEVIATION = np.float32([0.229, 0.224, 0.225])

Weights = Mapping[str, gl.Tensor]


def prepare(photo: NDArray[np.uint8]) -> NDArray[np.float32]:
    """The network's (1, 3, 224, 224) input, from the middle of a (height, width, 3) photograph."""
    height, width, _ = photo.shape
    side = min(height, width) * CROP_FRACTION
    middle = ((width - side) / 2, (height - side) / 2, (width + side) / 2, (height + side) / 2)
    square = Image.fromarray(photo).resize((SIDE, SIDE), Image.Resampling.BICUBIC, middle)
    scaled = (np.asarray(square, np.float32) / 255 - MEAN) / DEVIATION
    return np.ascontiguousarray(scaled.transpose(2, 0, 1)[None])


def logits(weights: Weights, images: gl.Tensor, training: bool = False) -> gl.Tensor:
    """A score for each class, (batch, 1000), from prepared images (batch, 3, height, width)."""
    x = gl.relu(convolve(weights, "conv1", "bn1", images, 2, training))
    x = gl.nn.max_pool2d(x, 3, stride=2, padding=1)
    for layer in (1, 2, 3, 4):
        x = block(weights, f"layer{layer}.0", x, 1 if layer == 1 else 2, training)
        x = block(weights, f"layer{layer}.1", x, 1, training)
    return gl.mean(x, axis=(2, 3)) @ weights["fc.weight"].T + weights["fc.bias"]


def block(weights: Weights, name: str, x: gl.Tensor, stride: int, training: bool) -> gl.Tensor:
    y = gl.relu(convolve(weights, f"{name}.conv1", f"{name}.bn1", x, stride, training))
    y = convolve(weights, f"{name}.conv2", f"{name}.bn2", y, 1, training)
    if stride > 1:
        x = convolve(weights, f"{name}.downsample.0", f"{name}.downsample.1", x, stride, training)
    return gl.relu(x + y)


def convolve(
    weights: Weights, filters: str, norm: str, x: gl.Tensor, stride: int, training: bool
) -> gl.Tensor:
    """A convolution and the batch normalization after it."""
    kernel = weights[f"{filters}.weight"]
    y = gl.nn.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
    if training:
        parts = ("running_mean", "running_var", "weight", "bias")
        return gl.nn.batch_norm(y, *[weights[f"{norm}.{part}"] for part in parts], training=True)
    scale = weights[f"{norm}.weight"] * gl.rsqrt(weights[f"{norm}.running_var"] + 1e-5)
    shift = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
    return y * scale[:, None, None] + shift[:, None, None]
