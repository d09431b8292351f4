"""The cases in which one rounding changes a quantile or a bin, on NumPy kernels."""

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp
from glbackend.numpy._histograms import _WIDTHS
from glbackend.numpy._quantiles import _DISCRETE, _INTERPOLATED
from tests.numpy.table import assert_same

pytestmark = pytest.mark.usefixtures("everything_waits")  # or NumPy itself would answer

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SAMPLE = np.random.default_rng(0).gamma(2, 20, 300)


@pytest.fixture(autouse=True)
def on_numpy_kernels(shared_backends):
    with shared_backends("cpu"):
        yield


@pytest.mark.parametrize("method", [*_DISCRETE, *_INTERPOLATED])
def test_each_method_at_and_between_the_elements(method):
    q = np.arange(41) / 40
    lines = np.where(np.tri(21, dtype=bool), SAMPLE[:21], np.nan)  # of each length from 1 to 21
    expected = np.nanquantile(lines, q, 1, method=method)
    assert_same(gnp.nanquantile(lines, q, 1, method=method), expected)
    assert_same(gnp.quantile(lines[9, :10], q, method=method), expected[:, 9])


def test_long_lines_are_selected_from():
    lines = np.random.default_rng(0).standard_normal((3, 5000)).round(2)
    lines[1, 77] = np.nan
    for q in (0.5, [0, 0.0001, 0.3, 0.31, 1]):
        assert_same(gnp.quantile(lines, q, axis=1), np.quantile(lines, q, axis=1))
    assert_same(gnp.median(lines.T, axis=0), np.median(lines, axis=1))


def test_a_quantile_of_integers_does_not_wrap():
    assert gnp.quantile(np.int8([-128, 127]), 0.25) == -64.25


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "u1", "i4", "i8"])
@pytest.mark.parametrize("bins", [7, 100, np.linspace(0.1, 90.3, 50), np.geomspace(1, 99, 9)])
def test_elements_at_and_beside_the_edges(dtype, bins):
    edges = np.histogram_bin_edges(SAMPLE.astype(dtype), bins, (0.1, 90.3)).astype(dtype)
    x = np.concatenate([edges, np.nextafter(edges, 200), np.nextafter(edges, 0)]).astype(dtype)
    for span in (None, (0.1, 90.3)):
        for ours, theirs in zip(
            gnp.histogram(x, bins, span), np.histogram(x, bins, span), strict=True
        ):
            np.testing.assert_array_equal(ours.numpy(), theirs, strict=True)


@pytest.mark.parametrize("rule", _WIDTHS)
def test_each_rule_for_the_width(rule):
    for x, span in [(SAMPLE, None), (SAMPLE.astype(int), (5, 60)), (np.ones(3), None)]:
        assert_same(gnp.histogram_bin_edges(x, rule, span), np.histogram_bin_edges(x, rule, span))


def test_fractions_and_ranges_may_be_traced():
    @gl.jit
    def summary(x, q):
        return gnp.percentile(x, q), gnp.histogram(x, 5), gnp.histogram(x, 5, (0, q))

    for x, q in [(SAMPLE, 30.0), (SAMPLE * 2, 77.5)]:
        expected = np.percentile(x, q), np.histogram(x, 5), np.histogram(x, 5, (0, q))
        assert_same(summary(gnp.asarray(x), q), expected)
    with pytest.raises(ValueError, match="from 0 to 100"):
        summary(gnp.asarray(SAMPLE), 101.0)[0].numpy()


@pytest.mark.parametrize(
    "call",
    [
        "np.quantile(x, 1.5)",
        "np.percentile(x, [5, np.nan])",
        "np.quantile(x, 0.5, method='middle')",
        "np.quantile(x, 0.5, weights=x)",
        "np.quantile(x, 0.5, method='inverted_cdf', weights=x - 2)",
        "np.quantile(x, 0.5, method='inverted_cdf', weights=x * 0)",
        "np.histogram(x * np.inf)",
        "np.histogram(x, 0)",
        "np.histogram(x, x[::-1])",
        "np.histogram(x, 3, (2, 1))",
        "np.histogram(x, 'best')",
        "np.histogram(x, weights=x[1:])",
        "np.histogram2d(x, x[1:])",
        "np.histogramdd([x, x], [2, 2, 2])",
        "np.bincount(x - 2)",
        "np.bincount(x / 2)",
        "np.partition(x, 3)",
        "np.partition(x, 1.0)",
        "np.sort(x, kind='bubble')",
        "np.sort(x, order='name')",
        "np.compress([0, 0, 0, 1], x)",
        "np.place(x, x > 1, [])",
        "np.add.at(x, [3], 1)",
        "np.add.at(x, [0, 1], x)",
    ],
)
def test_what_numpy_refuses_is_refused(call):
    with pytest.raises((ValueError, TypeError, IndexError)) as refusal:
        eval(call, {"np": np, "x": np.array([1, 2, 3])})
    with pytest.raises(refusal.type):
        eval(call, {"np": gnp, "x": gnp.array([1, 2, 3])})


def test_a_descending_sort_is_stable_with_nan_last(any_backend):
    x = gnp.array([1, np.nan, 3, 3, -0.0, 0], "f4")
    assert gnp.argsort(x, descending=True).tolist() == [2, 3, 0, 4, 5, 1]
    assert bytes(gnp.sort(x, descending=True)) == bytes(np.float32([3, 3, 1, -0.0, 0, np.nan]))
    assert gnp.sort(gnp.array([0, -128, 127], "i1"), descending=True).tolist() == [127, 0, -128]


def test_a_descending_partition_puts_the_greatest_first_and_nan_last(any_backend):
    x = gnp.array([1, np.nan, 5, 3, -2], "f4")
    parted = gnp.partition(x, 2, descending=True).tolist()
    assert (set(parted[:2]), parted[2]) == ({5, 3}, 1)
    assert gnp.argpartition(x, [0, 3, 4], descending=True)[[0, 3, 4]].tolist() == [2, 4, 1]
    with pytest.raises(ValueError, match=r"kind or descending|`kind` and keyword parameters"):
        gnp.partition(x, 0, kind="introselect", descending=True)
    if np.lib.NumpyVersion(np.__version__) >= "2.6.0":  # the methods take what NumPy's take
        assert int(x.argpartition(0, descending=True)[0]) == 2
        x.partition(0, descending=True)
        assert float(x[0]) == 5
