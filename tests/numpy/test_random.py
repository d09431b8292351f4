"""glbackend.numpy.random: its distributions, its legacy functions, and their seeds."""

import inspect
import pickle

import numpy
import pytest
from scipy import stats

import glbackend as gl
import glbackend.numpy as np
from tests.random import reference

COUNT = 50_000
UNLIKELY = 1e-4

CONTINUOUS = [
    ("standard_exponential", (), stats.expon()),
    ("standard_cauchy", (), stats.cauchy()),
    ("normal", (1, 2), stats.norm(1, 2)),
    ("lognormal", (1, 0.5), stats.lognorm(0.5, 0, numpy.e)),
    ("laplace", (1, 2), stats.laplace(1, 2)),
    ("logistic", (1, 2), stats.logistic(1, 2)),
    ("gumbel", (1, 2), stats.gumbel_r(1, 2)),
    ("rayleigh", (2,), stats.rayleigh(0, 2)),
    ("weibull", (1.5,), stats.weibull_min(1.5)),
    ("pareto", (3,), stats.lomax(3)),
    ("power", (3,), stats.powerlaw(3)),
    ("triangular", (1, 2, 5), stats.triang(0.25, 1, 4)),
    ("wald", (2, 3), stats.invgauss(2 / 3, 0, 3)),
    ("standard_gamma", (0.05,), stats.gamma(0.05)),
    ("gamma", (2.5, 3), stats.gamma(2.5, 0, 3)),
    ("gamma", (1e15, 1), stats.norm(1e15, 1e15**0.5)),
    ("beta", (0.3, 2), stats.beta(0.3, 2)),
    ("chisquare", (3,), stats.chi2(3)),
    ("noncentral_chisquare", (3, 5), stats.ncx2(3, 5)),
    ("f", (3, 7), stats.f(3, 7)),
    ("noncentral_f", (3, 7, 2), stats.ncf(3, 7, 2)),
    ("standard_t", (2.5,), stats.t(2.5)),
    ("vonmises", (0, 2), stats.vonmises(2)),
]
DISCRETE = [
    *(("poisson", (mean,), stats.poisson(mean)) for mean in (0.3, 9.9, 10, 37.5, 1e6)),
    *(
        ("binomial", given, stats.binom(*given))
        for given in ((1, 0.3), (19, 0.5), (20, 0.5), (300, 0.9), (10**9, 0.3))
    ),
    ("binomial", (10**15, 1e-13), stats.poisson(100)),
    ("geometric", (0.2,), stats.geom(0.2)),
    ("negative_binomial", (3, 0.2), stats.nbinom(3, 0.2)),
    ("hypergeometric", (30, 20, 10), stats.hypergeom(50, 30, 10)),
    ("logseries", (0.8,), stats.logser(0.8)),
    ("zipf", (3,), stats.zipf(3)),
]


@pytest.fixture
def on_numpy(shared_backends):
    with shared_backends("cpu") as backend:
        yield backend


def each(cases):
    ids = [f"{name}{arguments}" for name, arguments, _ in cases]
    return pytest.mark.parametrize(("name", "arguments", "law"), cases, ids=ids)


@each(CONTINUOUS)
def test_continuous_distributions(on_numpy, name, arguments, law):
    values = getattr(np.random.default_rng(0), name)(*arguments, size=COUNT)
    assert (type(values), values.dtype) == (np.ndarray, np.float64)
    assert stats.kstest(values.numpy(), law.cdf).pvalue > UNLIKELY


@each(DISCRETE)
def test_discrete_distributions(on_numpy, name, arguments, law):
    values = getattr(np.random.default_rng(0), name)(*arguments, size=COUNT)
    assert (type(values), values.dtype) == (np.ndarray, np.int64)
    edges = numpy.unique(law.ppf(stats.norm.cdf(numpy.linspace(-3.2, 3.2, 40))))
    edges = edges[law.cdf(edges) < 1]
    found = numpy.bincount(numpy.searchsorted(edges, values.numpy()), minlength=len(edges) + 1)
    assert stats.chisquare(found, COUNT * numpy.diff([0, *law.cdf(edges), 1])).pvalue > UNLIKELY


def test_shaders_reject_what_numpy_does(gl_backend, needs_doubles):
    def draws(backend):
        rng, sizes = np.random.default_rng(0, device=backend), numpy.geomspace(0.01, 1e12, 3001)
        p = numpy.linspace(0, 1, 101)[:, None]
        found = rng.gamma(sizes), rng.poisson(sizes), rng.binomial(sizes[::60].astype(int), p)
        return [x.numpy() for x in found]

    (gamma, *counts), (twin, *twins) = draws(gl_backend), draws(gl.Backend("cpu"))
    numpy.testing.assert_allclose(gamma, twin, 1e-12)
    for found, want in zip(counts, twins, strict=True):
        numpy.testing.assert_array_equal(found, want)


def test_vectors(on_numpy):
    rng, cov = np.random.default_rng(0), [[2, -1], [-1, 3]]
    for method in ("svd", "eigh", "cholesky"):
        points = rng.multivariate_normal([5, 0], cov, COUNT, method=method).numpy()
        numpy.testing.assert_allclose(points.mean(0), [5, 0], atol=0.03)
        numpy.testing.assert_allclose(numpy.cov(points.T), cov, atol=0.08)
    with pytest.warns(RuntimeWarning, match="positive-semidefinite"):
        assert rng.multivariate_normal([0, 0], [[1, 2], [2, 1]]).shape == (2,)
    shares = rng.dirichlet([0.5, 1e-4, 2], COUNT).numpy()
    numpy.testing.assert_allclose(shares.sum(1), 1)
    assert stats.kstest(shares[:, 0], stats.beta(0.5, 2.0001).cdf).pvalue > UNLIKELY
    assert rng.multinomial(10, np.array([0.5, 0.5]), 3).sum(axis=1).tolist() == [10] * 3


def test_the_legacy_functions_share_one_seeded_stream(on_numpy):
    np.random.seed(7)
    assert np.random.rand(2, 3).ravel().tolist() == reference.uniforms(7, 0, 6, 53)
    state = np.random.get_state(legacy=False)
    np.random.set_state(np.random.get_state())
    want = [reference.integer(7, 1, at, 3, 90) for at in range(5)]
    assert np.random.randint(3, 90, 5).tolist() == want
    np.random.set_state(state)
    assert np.random.random_integers(3, 89, 5).tolist() == want
    assert 1 < float(np.random.uniform(2, 1)) <= 2
    twin = pickle.loads(pickle.dumps(np.random.RandomState(7)))
    assert twin.random_sample(6).tolist() == reference.uniforms(7, 0, 6, 53)


def test_seeding_outside_and_inside_a_jitted_function(on_numpy):
    draw = gl.jit(lambda: np.random.rand(3))
    for seed in (1, 2):
        np.random.seed(seed)
        assert draw().tolist() == reference.uniforms(seed, 0, 3, 53)
    reseeding = gl.jit(lambda: (np.random.seed(3), np.random.rand(3))[1])
    assert reseeding().tolist() == reseeding().tolist() == reference.uniforms(3, 0, 3, 53)
    assert draw().tolist() == reference.uniforms(3, 1, 3, 53)


def test_a_distribution_with_no_shader_is_a_fallback_on_the_seeded_stream(new_backend):
    with new_backend(), pytest.raises(gl.FallbackError, match=r"random\.zipf"):
        np.random.zipf(2, 50)
    with new_backend(strict=False), pytest.warns(gl.FallbackWarning):
        jitted, found = gl.jit(lambda: np.random.zipf(2, 50)), []
        for draw in (jitted, lambda: np.random.zipf(2, 50)):
            np.random.seed(0)
            found.append([draw().tolist() for _ in range(2)])
    assert found[0] == found[1]
    assert found[0][0] != found[0][1]


def test_everyday_idioms(on_numpy):
    rng = np.random.Generator(np.random.PCG64(5))
    assert rng.random(3).tolist() == np.random.default_rng(np.random.PCG64(5)).random(3).tolist()
    assert rng.choice(["a", "b"], p=[0, 1]) == "b"
    assert sorted(rng.permutation(["x", "y", "z"])) == ["x", "y", "z"]
    assert ["only"][np.random.randint(1)] == "only"
    assert len(rng.bytes(5)) == 5
    first, second = (child.random(3).tolist() for child in rng.spawn(2))
    assert first != second


@pytest.mark.parametrize("kind", ["Generator", "RandomState"])
def test_every_method_takes_numpys_parameters(kind):
    ours, theirs = getattr(np.random, kind), getattr(numpy.random, kind)
    left_out = {"bit_generator", "tomaxint"}
    for name in sorted({name for name in vars(theirs) if name[0] != "_"} - left_out):
        try:
            wanted = [*inspect.signature(getattr(theirs, name)).parameters]
        except ValueError:  # NumPy gives no signature
            wanted = []
        given = [*inspect.signature(getattr(ours, name)).parameters]
        assert given[: len(wanted)] == wanted, name
    functions = set(numpy.random.mtrand.__all__) - {"get_bit_generator", "set_bit_generator"}
    assert functions <= set(np.random.__all__)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: np.random.gamma(-1), "shape must not be negative"),
        (lambda: np.random.beta(1, 0), "b must be positive"),
        (lambda: np.random.poisson(np.nan), "lam must be from 0"),
        (lambda: np.random.binomial(5, np.array([0.5, 2])).numpy(), "p must be from 0 to 1"),
        (lambda: np.random.triangular(0, 3, 2), "right - mode"),
        (lambda: np.random.set_state(numpy.random.get_state()), "NumPy.s own"),
    ],
)
def test_bad_parameters(on_numpy, call, message):
    with pytest.raises(ValueError, match=message):
        call()
