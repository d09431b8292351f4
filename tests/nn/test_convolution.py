"""conv2d, against a sum over the filter's taps in float64."""

import tracemalloc

import numpy as np
import pytest

import glbackend as gl
from glbackend.cpu import convolution
from tests.support.product_backends import (
    assert_equals,
    prefer_large_tiles,
    runs_in_tiles,
    skip_if_slow,
    small_integers,
)


def reference(x, weight, stride=1, padding=0, dilation=1, groups=1):
    """`padding` is anything that `np.pad` takes for the height and the width."""
    stride, dilation = np.broadcast_to(stride, 2), np.broadcast_to(dilation, 2)
    margins = np.broadcast_to(
        np.reshape(padding, (-1, 1)) if np.ndim(padding) < 2 else padding, (2, 2)
    )
    x = np.pad(x.astype(np.float64), [(0, 0), (0, 0), *margins])
    outputs, channels, *taps = weight.shape
    height, width = np.array(x.shape[2:]) - (np.array(taps) - 1) * dilation
    result = np.zeros((len(x), outputs, height, width))
    with np.errstate(invalid="ignore"):
        for output, row, column in np.ndindex(outputs, *taps):
            first = output // (outputs // groups) * channels
            shifted = x[:, first : first + channels, row * dilation[0] :, column * dilation[1] :]
            tap = weight[output, :, row, column, None, None]
            result[:, output] += (shifted[:, :, :height, :width] * tap).sum(axis=1)
    return result[:, :, :: stride[0], :: stride[1]]


def check(x, weight, **options):
    result = gl.nn.conv2d(gl.asarray(x), gl.asarray(weight), **options)
    assert_equals(result, reference(x, weight, **options), x.dtype)


def test_a_literal_case_is_not_flipped(any_backend):
    x = gl.asarray([[[1.0, 2, 3], [4, 5, 6]]])
    result = gl.nn.conv2d(x, gl.asarray([[[[1.0, 10]]]]), gl.asarray([0.5]))
    assert result.tolist() == [[[21.5, 32.5], [54.5, 65.5]]]


TILED = [
    ((2, 8, 7, 7), (9, 8, 3, 3), {"padding": 1}),
    ((1, 3, 16, 16), (8, 3, 7, 7), {"padding": 3, "stride": 2}),
    ((1, 32, 7, 8), (5, 32, 1, 1), {"stride": 2}),
    ((2, 12, 9, 8), (8, 6, 2, 3), {"groups": 2, "dilation": (3, 2), "padding": (0, 4)}),
    ((1, 5, 11, 9), (65, 5, 3, 3), {"stride": (3, 1)}),
]
DIRECT = [
    ((2, 3, 7, 6), (3, 1, 3, 3), {"groups": 3, "padding": 1}),
    ((1, 2, 9, 8), (4, 1, 3, 2), {"groups": 2, "stride": (2, 3), "dilation": 2}),
    ((1, 1, 1, 1), (1, 1, 3, 3), {"padding": 4}),
    ((1, 9, 2, 2), (1, 9, 4, 4), {"padding": 1}),
]


@pytest.mark.parametrize("case", TILED + DIRECT, ids=str)
def test_strides_padding_dilation_and_groups(any_backend, case):
    images, filters, options = case
    check(small_integers(*images), small_integers(*filters), **options)


@pytest.mark.parametrize("case", TILED, ids=str)
def test_the_same_in_large_tiles(product_backend, monkeypatch, case):
    prefer_large_tiles(monkeypatch)
    images, filters, options = case
    x, weight = small_integers(*images), small_integers(*filters)
    assert product_backend.renderer is None or runs_in_tiles(gl.nn.conv2d(x, weight, **options))
    check(x, weight, **options)


@pytest.mark.parametrize("taps", [(3, 3), (2, 5), (4, 1)])
@pytest.mark.parametrize("stride", [1, 2, 3])
def test_a_depthwise_layer_is_one_launch(gl_backend, taps, stride):
    weight, bias = small_integers(6, 1, *taps), small_integers(6)
    options = {"stride": stride, "padding": (1, 2), "groups": 3}
    for width in (5, 6, 7, 8):  # so that rows start in every lane
        x, before = small_integers(2, 3, 6, width), gl_backend.stats().launches
        result = gl.relu(gl.nn.conv2d(x, weight, bias, **options))
        assert_equals(result, np.maximum(reference(x, weight, **options) + bias[:, None, None], 0))
        assert gl_backend.stats().launches == before + 1


def test_random_arguments(any_backend):
    rng = np.random.default_rng(3)
    for _ in range(6):
        groups, channels, outputs = rng.choice([1, 2, 5], 3)
        stride, dilation, taps = rng.integers(1, 4, (3, 2))
        x = small_integers(2, groups * channels, *rng.integers(7, 11, 2))
        weight = small_integers(groups * outputs, channels, *taps)
        padding = rng.integers(0, 4, 2)
        check(x, weight, stride=stride, padding=padding, dilation=dilation, groups=groups)


@pytest.mark.parametrize("channels", [1, 8])
def test_same_and_valid_padding(any_backend, channels):
    x, weight = small_integers(1, channels, 6, 7), small_integers(channels, channels, 2, 4)
    same = gl.nn.conv2d(x, weight, padding="same", dilation=(1, 2))
    assert_equals(same, reference(x, weight, padding=[(0, 1), (3, 3)], dilation=(1, 2)))
    assert_equals(gl.nn.conv2d(x, weight, padding="valid"), reference(x, weight))
    after = gl.nn.conv2d(x, weight[..., :2], padding="same")
    assert_equals(after, reference(x, weight[..., :2], padding=[(0, 1), (0, 1)]))


@pytest.mark.parametrize("channels", [1, 8])
def test_views_and_pending_work_as_operands(any_backend, channels):
    photo, filters = small_integers(6, 7, channels), small_integers(channels, 3, 3, channels)
    bias = small_integers(channels)
    x = gl.permute_dims(gl.asarray(photo), (2, 0, 1))[:, ::-1]
    weight = gl.permute_dims(gl.asarray(filters), (0, 3, 1, 2))
    # The padding must stay zero, whatever the pending work adds.
    for tensor, array in [(x, photo), (x + 1, photo + 1)]:
        images = array.transpose(2, 0, 1)[None, :, ::-1]
        expected = reference(images, filters.transpose(0, 3, 1, 2), padding=1)[0]
        assert_equals(gl.nn.conv2d(tensor, weight, bias, padding=1), expected + bias[:, None, None])


@pytest.mark.parametrize("channels", [1, 5])
def test_nan_and_infinity_reach_only_their_windows(product_backend, channels):
    x, weight = small_integers(2, channels, 7, 7), small_integers(channels, channels, 3, 3)
    x[0, -1, 2, -1], x[1, 0, 0, 0] = np.nan, np.inf
    check(x, weight, padding=1)
    weight[0, 0, 0, 0] = np.inf  # times the padding, that is NaN
    check(x, weight, padding=1)


@pytest.mark.parametrize("outputs", [1, 8])
def test_narrow_dtypes_are_summed_in_32_bits(any_backend, outputs):
    x, weight = np.ones((1, 4, 5, 5), np.float16), np.ones((outputs, 4, 3, 3), np.float16)
    weight[:, 0, 0, :2] = [60000, 60000]
    result = gl.nn.conv2d(x, weight, np.full(outputs, -65504, np.float16))
    assert_equals(result, np.full((1, outputs, 3, 3), 120034 - 65504), np.float16)
    levels = small_integers(1, 4, 5, 5, dtype=np.int8) * 18
    filters = small_integers(outputs, 4, 3, 3, dtype=np.int8)
    expected = reference(levels, filters).astype(np.int64)
    assert_equals(gl.nn.conv2d(levels, filters), expected, np.int8)


def test_a_window_longer_than_the_loop_limit(product_backend):
    skip_if_slow(product_backend)
    x, weight = small_integers(1, 30_000, 4, 4), small_integers(4, 30_000, 3, 3)
    check(x, weight)
    check(x[..., :3, :3], weight[:1])


def test_empty_shapes(any_backend):
    weight, bias = gl.ones((2, 3, 1, 1)), gl.asarray([1.0, 2.0])
    assert_equals(gl.nn.conv2d(gl.ones((0, 3, 4, 4)), weight, bias), np.zeros((0, 2, 4, 4)))
    assert_equals(gl.nn.conv2d(gl.ones((0, 1, 1)), weight[:, :0], bias), [[[1]], [[2]]])


def test_an_image_that_fills_its_texture(new_backend):
    with new_backend(max_texture_size=16):
        check(small_integers(1, 4, 16, 16), small_integers(4, 4, 3, 3), padding=1)


def test_no_texture_holds_the_unfolded_input(new_backend):
    x, weight = small_integers(1, 8, 64, 64), small_integers(8, 8, 7, 7)
    with new_backend() as backend:
        skip_if_slow(backend)
        check(x, weight, padding=3)
        held = backend.stats()
        assert held.bytes_live + held.bytes_pooled < 6 * x.nbytes  # unfolded, it is 49 times


@pytest.mark.parametrize("block", [1, 300, 2000])
def test_numpy_works_in_blocks(block, monkeypatch):
    monkeypatch.setattr(convolution, "_UNFOLDED_ELEMENTS", block)
    monkeypatch.setattr(convolution, "_DEPTHWISE_ELEMENTS", block)
    with gl.Backend("cpu"):
        for images, filters, options in TILED + DIRECT:
            check(small_integers(*images), small_integers(*filters), **options)


def test_numpy_does_not_unfold_the_whole_input():
    with gl.Backend("cpu"):
        x, weight = gl.asarray(small_integers(1, 8, 256, 256)), small_integers(8, 8, 7, 7)
        tracemalloc.start()
        gl.realize(gl.nn.conv2d(x, weight, padding=3))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < 4 * x.size * 4


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"x": np.ones((5, 5))}, "channels, height, width"),
        ({"x": np.ones((1, 5, 5, 4))}, "needs 4 channels"),
        ({"x": np.ones((1, 4, 2, 5))}, "more than the padded input"),
        ({"weight": np.ones((2, 4, 3))}, "takes weight of shape"),
        ({"bias": np.ones(3)}, r"bias must have shape \(2,\)"),
        ({"groups": 3}, "cannot split 2 outputs"),
        ({"groups": 0}, "cannot split"),
        ({"stride": 0}, "stride"),
        ({"dilation": (1, 1, 1)}, "dilation"),
        ({"padding": -1}, "padding"),
        ({"padding": "full"}, '"same" or "valid"'),
        ({"padding": "same", "stride": 2}, "stride of 1"),
    ],
)
def test_bad_arguments_are_refused_at_the_call(arguments, message):
    good = {"x": np.ones((1, 4, 5, 5)), "weight": np.ones((2, 4, 3, 3))}
    with gl.Backend("cpu"), pytest.raises(ValueError, match=message):
        gl.nn.conv2d(**good | arguments)
