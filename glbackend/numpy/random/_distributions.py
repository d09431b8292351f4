"""The distributions that `Generator` and `RandomState` share, with NumPy's dtypes."""

import warnings
from math import pi
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from glbackend.api.elementwise import exp, expm1, floor, log, log1p, minimum, sqrt, tan
from glbackend.api.searching import where
from glbackend.array.host_calls import on_host
from glbackend.array.sizes import check_fits
from glbackend.array.tensor import Backend, Tensor, record, scopes
from glbackend.core.dtypes import FLOAT64, INT64, Array
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import as_shape
from glbackend.graph.scalars import TracedScalar
from glbackend.numpy._arguments import as_array
from glbackend.numpy._ndarray import ndarray
from glbackend.random.draw import Draw
from glbackend.random.generator import BaseGenerator, Size, Values
from glbackend.random.integers import as_bound
from glbackend.random.parameters import (
    Parameter,
    Requirement,
    as_parameter,
    require,
    require_not_negative,
    require_positive,
    require_probability,
)

_MAX_COUNT = 9.2e18  # a little below 2^63


class Distributions(BaseGenerator[ndarray]):
    """The distributions. Each takes one draw from the stream, which seeds any that run on NumPy."""

    _KIND = ndarray
    _FLOAT = FLOAT64

    def standard_exponential(
        self,
        size: Size = None,
        dtype: DTypeLike | None = None,
        method: Literal["zig", "inv"] = "zig",
        out: Any = None,
    ) -> ndarray:
        """Draw exponential floats with a mean of 1. Either `method` works by inversion."""
        if method not in ("zig", "inv"):
            raise ValueError(f'method is "zig" or "inv", not {method!r}')
        draw, wanted = self._filling(size, dtype, out)
        return self._result(draw.exponential(wanted), out)

    def lognormal(self, mean: Values = 0.0, sigma: Values = 1.0, size: Size = None) -> ndarray:
        """Draw floats whose logarithms are normal."""
        draw, (mean, sigma) = self._doubles(size, mean, require_not_negative("sigma", sigma))
        return self._result(exp(draw.normal(FLOAT64) * sigma + mean))

    def standard_cauchy(self, size: Size = None) -> ndarray:
        """Draw floats with the density `1 / (π (1 + x²))`."""
        return self._result(tan((self._draw(size).open_uniform(FLOAT64) - 0.5) * pi))

    def laplace(self, loc: Values = 0.0, scale: Values = 1.0, size: Size = None) -> ndarray:
        """Draw floats whose density falls off exponentially on both sides of `loc`."""
        draw, (loc, scale) = self._doubles(size, loc, require_not_negative("scale", scale))
        distance = draw.exponential(FLOAT64) * scale
        return self._result(where(draw.words() < 2**31, distance, -distance) + loc)

    def logistic(self, loc: Values = 0.0, scale: Values = 1.0, size: Size = None) -> ndarray:
        """Draw floats from the logistic distribution."""
        draw, (loc, scale) = self._doubles(size, loc, require_not_negative("scale", scale))
        share = draw.open_uniform(FLOAT64)
        return self._result(log(share / (1 - share)) * scale + loc)

    def gumbel(self, loc: Values = 0.0, scale: Values = 1.0, size: Size = None) -> ndarray:
        """Draw floats that are distributed as the greatest of many samples."""
        draw, (loc, scale) = self._doubles(size, loc, require_not_negative("scale", scale))
        return self._result(-log(draw.exponential(FLOAT64)) * scale + loc)

    def rayleigh(self, scale: Values = 1.0, size: Size = None) -> ndarray:
        """Draw the lengths of normal vectors in a plane."""
        draw, (scale,) = self._doubles(size, require_not_negative("scale", scale))
        return self._result(sqrt(2 * draw.exponential(FLOAT64)) * scale)

    def weibull(self, a: Values, size: Size = None) -> ndarray:
        """Draw floats that are exponential when raised to the power `a`."""
        draw, (a,) = self._doubles(size, require_not_negative("a", a))
        return self._result(where(a == 0, 0.0, exp(log(draw.exponential(FLOAT64)) / a)))

    def pareto(self, a: Values, size: Size = None) -> ndarray:
        """Draw floats from Lomax's distribution, which is Pareto's less 1."""
        draw, (a,) = self._doubles(size, require_positive("a", a))
        return self._result(expm1(draw.exponential(FLOAT64) / a))

    def power(self, a: Values, size: Size = None) -> ndarray:
        """Draw floats from 0 to 1 with the density `a x^(a - 1)`."""
        draw, (a,) = self._doubles(size, require_positive("a", a))
        return self._result(exp(-draw.exponential(FLOAT64) / a))

    def triangular(self, left: Values, mode: Values, right: Values, size: Size = None) -> ndarray:
        """Draw floats whose density rises linearly from `left` to `mode`, and falls to `right`."""
        first, peak, last = map(_in_double_precision, (left, mode, right))
        rise, fall = (
            require_not_negative("mode - left", peak - first),
            require_not_negative("right - mode", last - peak),
        )
        width = require_positive("right - left", last - first)
        draw, (left, right, rise, fall, width) = self._doubles(size, first, last, rise, fall, width)
        along = draw.uniform(FLOAT64) * width
        before, after = left + sqrt(along * rise), right - sqrt((width - along) * fall)
        return self._result(where(along < rise, before, after))

    def wald(self, mean: Values, scale: Values, size: Size = None) -> ndarray:
        """Draw floats from the inverse Gaussian distribution."""
        draw, (mean, scale) = self._doubles(
            size, require_positive("mean", mean), require_positive("scale", scale)
        )
        half = draw.normal(FLOAT64) ** 2 * (mean / (2 * scale))
        ratio = 1 + half + sqrt(half) * sqrt(half + 2)  # of the mean to either of two roots
        is_lesser = draw.uniform(FLOAT64) * (1 + ratio) < ratio
        return self._result(where(is_lesser, mean / ratio, mean * ratio))

    def standard_gamma(
        self, shape: Values, size: Size = None, dtype: DTypeLike | None = None, out: Any = None
    ) -> ndarray:
        """Draw from the gamma distribution with a scale of 1."""
        filled, wanted = self._filling(size, dtype, out)
        size = size if out is None else filled.shape
        return self._result(self.gamma(shape, 1.0, size).astype(wanted), out)

    def gamma(self, shape: Values, scale: Values = 1.0, size: Size = None) -> ndarray:
        """Draw floats with a density in proportion to `x^(shape - 1) exp(-x / scale)`."""
        checked = require_not_negative("shape", shape), require_not_negative("scale", scale)
        draw, (shape, scale) = self._doubles(size, *checked)
        return self._result(draw.gamma(shape) * scale)

    def beta(self, a: Values, b: Values, size: Size = None) -> ndarray:
        """Draw floats with a density in proportion to `x^(a - 1) (1 - x)^(b - 1)`."""
        draw, (a, b) = self._doubles(size, require_positive("a", a), require_positive("b", b))
        return self._result(1 / (1 + exp(draw.log_gamma(b) - draw.log_gamma(a))))

    def dirichlet(self, alpha: Values, size: Size = None) -> ndarray:
        """Draw vectors of shares that add up to 1, with the concentrations `alpha`."""
        checked = require_not_negative("alpha", alpha)
        if np.ndim(checked) != 1:
            raise ValueError(f"alpha is a vector, not of shape {np.shape(checked)}")
        draw, (alpha,) = self._doubles(
            (*as_shape(() if size is None else size), len(checked)), checked
        )
        logs = draw.log_gamma(alpha)
        weights = exp(logs - logs.max(axis=-1, keepdims=True))
        return self._result(weights / weights.sum(axis=-1, keepdims=True))

    def chisquare(self, df: Values, size: Size = None) -> ndarray:
        """Draw sums of the squares of `df` normal numbers."""
        draw, (df,) = self._doubles(size, require_positive("df", df))
        return self._result(_chisquare(draw, df))

    def noncentral_chisquare(self, df: Values, nonc: Values, size: Size = None) -> ndarray:
        """Draw sums of `df` squared normal numbers, whose squared means add up to `nonc`."""
        draw, (df, nonc) = self._doubles(
            size, require_positive("df", df), _mean_count("nonc", nonc)
        )
        return self._result(_chisquare(draw, df + 2 * draw.sample("poisson", nonc / 2)))

    def f(self, dfnum: Values, dfden: Values, size: Size = None) -> ndarray:
        """Draw ratios of two chi-squared numbers, each divided by its degrees of freedom."""
        draw, (above, below) = self._doubles(
            size, require_positive("dfnum", dfnum), require_positive("dfden", dfden)
        )
        return self._result(_chisquare(draw, above) / _chisquare(draw, below) * (below / above))

    def noncentral_f(
        self, dfnum: Values, dfden: Values, nonc: Values, size: Size = None
    ) -> ndarray:
        """Draw as `f` does, with `noncentral_chisquare` as the numerator."""
        checked = (
            require_positive("dfnum", dfnum),
            require_positive("dfden", dfden),
            _mean_count("nonc", nonc),
        )
        draw, (above, below, shift) = self._doubles(size, *checked)
        numerator = _chisquare(draw, above + 2 * draw.sample("poisson", shift / 2))
        return self._result(numerator / _chisquare(draw, below) * (below / above))

    def standard_t(self, df: Values, size: Size = None) -> ndarray:
        """Draw floats from Student's distribution."""
        draw, (df,) = self._doubles(size, require_positive("df", df))
        return self._result(draw.normal(FLOAT64) * sqrt(df / _chisquare(draw, df)))

    def poisson(self, lam: Values = 1.0, size: Size = None) -> ndarray:
        """Draw counts of independent events, with the mean `lam`."""
        draw, (lam,) = self._doubles(size, _mean_count("lam", lam))
        return self._result(draw.sample("poisson", lam).astype(INT64))

    def binomial(self, n: Values, p: Values, size: Size = None) -> ndarray:
        """Draw the number of successes in `n` trials, each with the probability `p`."""
        count = as_bound(n)
        count = _mean_count("n", count.astype(INT64) if isinstance(count, np.ndarray) else count)
        draw, (n, p) = self._doubles(size, count, require_probability("p", p))
        trials = draw.backend.asarray(count, INT64)
        rarer = minimum(draw.sample("binomial", n, minimum(p, 1 - p)).astype(INT64), trials)
        return self._result(where(p > 0.5, trials - rarer, rarer))

    def geometric(self, p: Values, size: Size = None) -> ndarray:
        """Draw the number of trials up to and including the first success."""
        draw, (p,) = self._doubles(size, require_positive("p", require_probability("p", p)))
        failures = floor(draw.exponential(FLOAT64) / -log1p(-p))
        return self._result(minimum(failures, _MAX_COUNT).astype(INT64) + 1)

    def negative_binomial(self, n: Values, p: Values, size: Size = None) -> ndarray:
        """Draw the number of failures before `n` successes."""
        draw, (n, p) = self._doubles(
            size, require_positive("n", n), require_positive("p", require_probability("p", p))
        )
        mean = _mean_count("n (1 - p) / p", draw.gamma(n) * ((1 - p) / p))
        return self._result(draw.sample("poisson", mean).astype(INT64))

    def multivariate_normal(
        self,
        mean: Values,
        cov: Values,
        size: Size = None,
        check_valid: Literal["warn", "raise", "ignore"] = "warn",
        tol: float = 1e-8,
        *,
        method: Literal["svd", "eigh", "cholesky"] = "svd",
    ) -> ndarray:
        """Draw normal vectors with the covariance `cov`, which is factorized on the host."""
        centre = as_parameter(mean)
        matrix = np.asarray(as_parameter(cov), FLOAT64)
        if np.ndim(centre) != 1 or matrix.shape != (len(centre),) * 2:
            raise ValueError(f"a mean of shape {np.shape(centre)} and cov of {matrix.shape} differ")
        factor = _factor(matrix, check_valid, tol, method)
        shape = (*as_shape(() if size is None else size), len(centre))
        draw, (centre,) = self._doubles(shape, centre)
        return self._result(draw.normal(FLOAT64) @ draw.backend.asarray(factor.T) + centre)

    def bytes(self, length: int) -> bytes:
        """Draw `length` random bytes."""
        return self.integers(256, size=length, dtype=np.uint8).numpy().tobytes()

    def multinomial(self, n: Values, pvals: Values, size: Size = None) -> ndarray:
        """Draw how often each outcome comes up in `n` trials. It runs on NumPy."""
        return self._by_numpy("multinomial", size, n, pvals)

    def hypergeometric(
        self, ngood: Values, nbad: Values, nsample: Values, size: Size = None
    ) -> ndarray:
        """Draw the number of good items in a sample without replacement. It runs on NumPy."""
        return self._by_numpy("hypergeometric", size, ngood, nbad, nsample)

    def logseries(self, p: Values, size: Size = None) -> ndarray:
        """Draw counts with probabilities in proportion to `p^k / k`. It runs on NumPy."""
        return self._by_numpy("logseries", size, p)

    def vonmises(self, mu: Values, kappa: Values, size: Size = None) -> ndarray:
        """Draw angles around `mu`, with the concentration `kappa`. It runs on NumPy."""
        return self._by_numpy("vonmises", size, mu, kappa)

    def zipf(self, a: Values, size: Size = None) -> ndarray:
        """Draw counts with probabilities in proportion to `k^-a`. It runs on NumPy."""
        return self._by_numpy("zipf", size, a)

    def _asarray(self, backend: Backend, values: Values) -> Tensor | Array:
        try:
            return scopes.run_inside(backend, as_array, values)
        except UnsupportedError:  # strings and objects stay NumPy's
            return np.asarray(values)

    def _doubles(self, size: Size, *given: Parameter) -> tuple[Draw, list[Any]]:
        """Start a draw, and convert its parameters to float64 tensors."""
        parameters = list(map(as_parameter, given))
        draw = self._draw(size, *parameters)
        return draw, [draw.backend.asarray(x, FLOAT64) for x in parameters]

    def _by_numpy(self, name: str, size: Size, *arguments: Any, **options: Any) -> ndarray:
        """Draw with NumPy's method `name`, from a generator that our stream's position seeds."""
        draw = self._draw_beside((), *arguments)
        shape = None if size is None else as_shape(size)
        check_fits(draw.backend, shape or (), FLOAT64)
        late = [at for at, x in enumerate(arguments) if isinstance(x, Tensor | TracedScalar)]
        tensors = [record(draw.backend, word) for word in draw.position]
        tensors += [self._asarray(draw.backend, arguments[at]) for at in late]  # type: ignore[misc]
        fixed = [None if at in late else x for at, x in enumerate(arguments)]

        def function(*arrays: Array) -> Array:
            given = dict(enumerate(fixed)) | dict(zip(late, arrays[4:], strict=True))
            generator = np.random.default_rng([int(word) for word in arrays[:4]])
            return np.asarray(getattr(generator, name)(*given.values(), shape, **options))

        return self._result(on_host(f"random.{name}", function, *tensors)[0])


def _in_double_precision(value: Values) -> Parameter:
    parameter = as_parameter(value)
    return parameter.astype(FLOAT64) if isinstance(parameter, Tensor | np.ndarray) else parameter


def _mean_count(name: str, value: Values) -> Parameter:
    requirement = Requirement(f"{name} must be from 0 to {_MAX_COUNT}")
    return require(value, lambda x: (x < 0) | (x > _MAX_COUNT) | (x != x), requirement)


def _chisquare(draw: Draw, df: Tensor) -> Tensor:
    return 2 * draw.gamma(df / 2)


def _factor(cov: Array, check_valid: str, tol: float, method: str) -> Array:
    """Find a matrix whose product with its own transpose is `cov`."""
    if method not in ("svd", "eigh", "cholesky"):
        raise ValueError(f'method is "svd", "eigh" or "cholesky", not {method!r}')
    if check_valid not in ("warn", "raise", "ignore"):
        raise ValueError(f'check_valid is "warn", "raise" or "ignore", not {check_valid!r}')
    if method == "cholesky":
        return np.linalg.cholesky(cov)
    if method == "svd":
        vectors, values, _ = np.linalg.svd(cov)
    else:
        values, vectors = np.linalg.eigh(cov)
    factor = vectors * np.sqrt(np.abs(values))
    if check_valid != "ignore" and not np.allclose(factor @ factor.T, cov, tol, tol):
        message = "covariance is not symmetric positive-semidefinite"
        if check_valid == "raise":
            raise ValueError(message)
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return factor
