"""The layers beside PyTorch's, in float64. Shaders run one case of each, and NumPy all of them."""

import inspect
from itertools import product

import numpy as np
import pytest

import glbackend as gl

torch = pytest.importorskip("torch")
F = torch.nn.functional

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def positive(*shape):
    return abs(normal(*shape)) + 0.5


def call(*arguments, **options):
    return arguments, options


def grid_of(**choices):
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def cross_entropies():
    labels = np.array([[1, 3], [0, 1], [2, 2]])
    choices = grid_of(
        weight=[positive(4), None], reduction=["mean", "sum", "none"], label_smoothing=[0.1, 0]
    )
    for options in choices:
        yield call(normal(3, 4, 2), labels, ignore_index=1, **options)
        yield call(normal(3, 4), positive(3, 4) / 4, **options)
        yield call(normal(4), np.array(2), **options)
    yield call(normal(2, 4), np.array([-100, -100]))
    yield call(normal(0, 4), np.zeros(0, int))


def convolutions():
    yield call(normal(2, 4, 11), normal(6, 2, 3), normal(6), 2, 1, 2, 2)
    yield call(normal(4, 9), normal(4, 1, 4), padding="same", groups=4)
    yield call(normal(0, 3, 9), normal(2, 3, 9), padding="valid")


def transposed(axes):
    x, weight = normal(2, 4, *(5, 6)[:axes]), normal(4, 3, *(4, 3)[:axes])
    yield call(x, weight, normal(6), (2, 3)[:axes], 1, 1, 2)
    for options in grid_of(stride=[1, 2, 4, 5], padding=[0, 2], dilation=[1, 3], groups=[1, 4]):
        yield call(
            x, weight, output_padding=max(options["stride"], options["dilation"]) - 1, **options
        )
    yield call(x[0], weight[..., :1])
    yield call(x[:0], weight, stride=2)
    infinite = x.copy()
    infinite.flat[7] = np.inf  # it must reach only its own patch
    yield call(infinite, weight, stride=3)


def interpolations():
    image = normal(2, 2, 7, 10)
    yield call(image, (4, 13), mode="bicubic", antialias=True)
    for x, linear in (
        (image[0], "linear"),
        (image, "bilinear"),
        (normal(1, 2, 3, 4, 5), "trilinear"),
    ):
        targets = [{"size": size} for size in (1, 3, 7, 20)]
        targets += grid_of(scale_factor=[0.6, 1.3, 2, 2.7], recompute_scale_factor=[None, True])
        modes = grid_of(mode=["nearest", "nearest-exact", "area"])
        modes += grid_of(mode=[linear], align_corners=[None, True])
        if x is image:
            modes += grid_of(mode=["bicubic"], align_corners=[False, True])
            modes += grid_of(
                mode=["bilinear", "bicubic"], align_corners=[False, True], antialias=[True]
            )
        yield from (call(x, **target, **mode) for target, mode in product(targets, modes))


def samplings():
    paddings = ["reflection", "zeros", "border"]
    for options in grid_of(
        mode=["bilinear", "nearest", "bicubic"], padding_mode=paddings, align_corners=[False, True]
    ):
        yield call(normal(2, 3, 5, 6), 2 * normal(2, 4, 7, 2), **options)
        yield call(normal(1, 1, 1, 2), normal(1, 3, 3, 2), **options)
        if options["mode"] != "bicubic":
            yield call(normal(2, 2, 3, 4, 5), normal(2, 2, 3, 4, 3), **options)


def attentions():
    query, key, value = normal(2, 4, 5, 8), normal(2, 4, 7, 8), normal(2, 4, 7, 3)
    mask = normal(2, 1, 5, 7) > -0.5
    mask[0, 0, 2] = False
    yield call(query, key, value, mask)
    yield call(query, key, value, np.where(mask, normal(5, 7), -np.inf), scale=0.3)
    yield call(query, key, value, is_causal=True)
    yield call(query, key[:, :2], value[:, :2], enable_gqa=True)
    yield call(query[0, 0], key[0, 0], value[0, 0])
    yield call(query, key[:, :, :0], value[:, :, :0])


X, STATISTICS = normal(3, 4, 5, 2) + 3, (normal(4), positive(4))
CASES = {
    "conv1d": [*convolutions()],
    "conv_transpose1d": [*transposed(1)],
    "conv_transpose2d": [*transposed(2)],
    "linear": [call(X, normal(6, 2), normal(6)), call(normal(2), normal(3, 2)), call(X, normal(2))],
    "batch_norm": [
        call(X, *STATISTICS, normal(4), normal(4), eps=0.01),
        call(X, *STATISTICS, normal(4), training=True, momentum=0.3),
        call(X[..., 0, 0], None, None, training=True),
    ],
    "instance_norm": [
        call(X, weight=normal(4), bias=normal(4)),
        call(X, *STATISTICS, momentum=0.4),
        call(X, *STATISTICS, use_input_stats=False),
    ],
    "group_norm": [call(X, 2, normal(4), normal(4)), call(X, 1, eps=0.1), call(X[:0], 4)],
    "rms_norm": [call(X, (5, 2), normal(5, 2), 0.1), call(X, [2])],
    "interpolate": [*interpolations()],
    "grid_sample": [*samplings()],
    "scaled_dot_product_attention": [*attentions()],
    "cross_entropy": [*cross_entropies()],
    "mse_loss": [
        call(X, normal(*X.shape)),
        call(X, -X, reduction="none"),
        call(X, -X, weight=positive(*X.shape)),
        call(X, -X, reduction="sum", weight=positive(*X.shape)),
    ],
    "binary_cross_entropy_with_logits": [
        call(30 * normal(3, 4), positive(3, 4) % 1, positive(3, 1), pos_weight=positive(4)),
        call(normal(5), positive(5) % 1, reduction="none"),
    ],
    "embedding": [
        call(np.array([[4, 0], [4, 2]]), 2 * normal(5, 3), max_norm=2.5, norm_type=1.0),
        call(np.array(1), normal(5, 3), padding_idx=1),
        call(np.zeros((0, 2), int), normal(5, 3)),
    ],
    "silu": [call(30 * normal(9)), call(normal(3), inplace=True)],
    "prelu": [call(X - 3, normal(4)), call(normal(5), normal(1))],
}


def assert_agrees(name, arguments, options):
    """The result, and every argument after the call, since some layers write to theirs."""

    def run(library, tensor):
        given = [
            tensor(x) if isinstance(x, np.ndarray) else x for x in (*arguments, *options.values())
        ]
        named = dict(zip(options, given[len(arguments) :], strict=True))
        result = getattr(library, name)(*given[: len(arguments)], **named)
        return [x.numpy() for x in (result, *given) if hasattr(x, "numpy")]

    # The nearest element is chosen in the input's own precision.
    wide = torch.float32 if options.get("mode", "").startswith("nearest") else torch.float64
    expected = run(F, lambda x: torch.tensor(x, dtype=wide if x.dtype.kind == "f" else None))
    results = run(gl.nn, gl.asarray)
    assert results[0].dtype == np.float32
    for got, want in zip(results, expected, strict=True):
        assert got.shape == want.shape, options
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=2e-5, err_msg=str(options))


@pytest.mark.parametrize("name", CASES)
def test_on_shaders(gl_backend, name):
    assert_agrees(name, *CASES[name][0])


@pytest.mark.parametrize("name", CASES)
def test_every_case(shared_backends, name):
    with shared_backends("cpu"):
        for case in CASES[name]:
            assert_agrees(name, *case)


@pytest.mark.parametrize("name", [name for name in CASES if inspect.isfunction(getattr(F, name))])
def test_the_parameters_are_pytorchs(name):
    ours, theirs = (inspect.signature(getattr(x, name)).parameters.values() for x in (gl.nn, F))
    assert [(x.name, x.default) for x in ours] == [(x.name, x.default) for x in theirs]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_rms_norms_default_eps_is_pytorchs(shared_backends, dtype):
    x = (1e-3 * normal(2, 8)).astype(dtype)
    result = gl.nn.rms_norm(shared_backends("cpu").asarray(x), 8).numpy()
    np.testing.assert_allclose(result, F.rms_norm(torch.tensor(x), [8]), rtol=1e-3, strict=True)
