"""SciPy, scikit-learn, einops, Matplotlib and Pillow take tensors, and give NumPy's answers."""

import einops.array_api as einops
import numpy as np
import pytest
import sklearn
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from scipy import fft, integrate, signal, special, stats
from sklearn import decomposition, linear_model, metrics, preprocessing
from sklearn.metrics import pairwise

import glbackend as gl

pytestmark = pytest.mark.slow

rng = np.random.default_rng(0)
X = rng.normal(size=(20, 4)).astype(np.float32)
Y = (X @ [1, 2, 3, 4] + rng.normal(size=20)).astype(np.float32)

ON_SHADERS = {
    "logsumexp": lambda x, y: special.logsumexp(x * 100, axis=1),
    "weighted logsumexp": lambda x, y: special.logsumexp(x, b=abs(x)),
    "softmax": lambda x, y: special.softmax(x, axis=1),
    "log_softmax": lambda x, y: special.log_softmax(x, axis=1),
    "xlogy": lambda x, y: special.xlogy(x, abs(x)),
    "zscore": lambda x, y: stats.zscore(x, ddof=1),
    "skew": lambda x, y: stats.skew(x),
    "sem": lambda x, y: stats.sem(x),
    "gmean": lambda x, y: stats.gmean(abs(x)),
    "trapezoid": lambda x, y: integrate.trapezoid(x, axis=0),
    "rfft": lambda x, y: fft.rfft(y),
    "fftconvolve": lambda x, y: signal.fftconvolve(x[:, 0], x[:5, 1]),
    "MinMaxScaler": lambda x, y: preprocessing.MinMaxScaler().fit_transform(x),
    "MaxAbsScaler": lambda x, y: preprocessing.MaxAbsScaler().fit_transform(x),
    "Normalizer": lambda x, y: preprocessing.Normalizer().fit_transform(x),
    "polynomial_kernel": lambda x, y: pairwise.polynomial_kernel(x, x[:5]),
    "sigmoid_kernel": lambda x, y: pairwise.sigmoid_kernel(x),
    "laplacian_kernel": lambda x, y: pairwise.laplacian_kernel(x),
    "cosine_similarity": lambda x, y: pairwise.cosine_similarity(x),
    "rearrange": lambda x, y: einops.rearrange([x, x], "k (a b) c -> b (c a k)", a=4),
    "reduce": lambda x, y: einops.reduce(x, "(a b) c -> a c", "mean", b=2),
    "repeat": lambda x, y: einops.repeat(y, "a -> a k", k=2),
    "pack": lambda x, y: einops.pack([x, y], "a *")[0],
    "unpack": lambda x, y: einops.unpack(x, [(3,), ()], "a *")[1],
}
WITH_FALLBACKS = {
    "ttest_ind": lambda x, y: stats.ttest_ind(x[:, 0], y).pvalue,
    "pearsonr": lambda x, y: stats.pearsonr(x[:, 0], y).statistic,
    "rankdata": lambda x, y: stats.rankdata(y),
    "StandardScaler": lambda x, y: preprocessing.StandardScaler().fit_transform(x),
    "rbf_kernel": lambda x, y: pairwise.rbf_kernel(x),
    "PCA": lambda x, y: decomposition.PCA(2, svd_solver="full").fit_transform(x),
    "PCA by eigh": lambda x, y: decomposition.PCA(2, svd_solver="covariance_eigh").fit_transform(x),
    "Ridge": lambda x, y: linear_model.Ridge(solver="svd").fit(x, y).predict(x),
}


@pytest.fixture(autouse=True)
def array_api_dispatch():
    """SciPy's own switch must be set before it is imported, so conftest.py sets it."""
    with sklearn.config_context(array_api_dispatch=True):
        yield


def assert_numpys_answer(call, backend):
    launches = backend.stats().launches
    with backend:
        found = call(gl.asarray(X), gl.asarray(Y))
    assert found.device is backend
    assert found.dtype in (gl.float32, gl.complex64)
    expected = call(X.astype(np.float64), Y.astype(np.float64))
    assert found.shape == expected.shape
    np.testing.assert_allclose(found.numpy(), expected, rtol=2e-5, atol=1e-5)
    return backend.stats().launches - launches


@pytest.mark.parametrize("name", ON_SHADERS)
def test_on_shaders_alone(name, shared_backends):
    assert assert_numpys_answer(ON_SHADERS[name], shared_backends("packed")) > 0


@pytest.mark.parametrize("name", WITH_FALLBACKS)
@pytest.mark.filterwarnings("ignore::glbackend.FallbackWarning")
def test_with_numpy_kernels_where_there_is_no_shader(name, new_backend):
    assert_numpys_answer(WITH_FALLBACKS[name], new_backend(strict=False))


def test_a_metric_is_a_python_number(shared_backends):
    y = shared_backends("packed").asarray(Y)
    assert metrics.mean_squared_error(y, y + 2) == pytest.approx(4)


@pytest.mark.parametrize(
    "draw",
    [
        lambda axes, x: axes.imshow(x, vmin=x.min()),
        lambda axes, x: axes.imshow(abs(x[:, None, :3]).clip(0, 1)),
        lambda axes, x: axes.plot(x),
        lambda axes, x: axes.plot(x[:, 0], x[:, 1]),
        lambda axes, x: axes.scatter(x[:, 0], x[:, 1], c=x[:, 2]),
        lambda axes, x: axes.hist(x[:, 0]),
    ],
)
def test_matplotlib_draws_what_it_draws_for_an_array(draw, shared_backends):
    pictures = []
    for x in (shared_backends("packed").asarray(X), X):
        canvas = FigureCanvasAgg(Figure(figsize=(2, 2)))
        draw(canvas.figure.subplots(), x)
        canvas.draw()
        pictures.append(np.asarray(canvas.buffer_rgba()))
    np.testing.assert_array_equal(*pictures)


def test_pillow_there_and_back(gl_backend):
    image = Image.new("RGB", (3, 2), (10, 20, 30))
    negative = Image.fromarray(np.asarray(255 - gl.asarray(image)))
    assert (negative.size, negative.getpixel((2, 1))) == ((3, 2), (245, 235, 225))
