"""Sorts, selections and sums into bins, in the forms that they take with workgroups."""

from fractions import Fraction

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp
from tests.api.test_sorting import tied_values
from tests.support.arrays import assert_same, random_bits
from tests.support.product_backends import skip_if_slow, skip_unless_driver_has, use_profile

slow = pytest.mark.slow
# A GPU draws some passes and dispatches others, and reads textures in its own way.
KINDS = {"gpu": {"launch": "auto"}, "scalar": {"launch": "compute", "packed": False}}
OTHERS = [pytest.param("scalar", "float32", marks=slow)] + [
    pytest.param("gpu", dtype, marks=slow)
    for dtype in ("float64", "int64", "uint64", "uint32", "int8", "float16", "bool")
]
each_dtype = pytest.mark.parametrize(
    ("backend", "dtype"), [("gpu", "float32"), *OTHERS], indirect=["backend"]
)


@pytest.fixture
def backend(request, product_backends, shared_backends):
    kind = getattr(request, "param", "gpu")
    skip_unless_driver_has("compute", shared_backends("packed"))
    skip_if_slow(shared_backends("packed"))
    if "float64" in request.node.name:
        request.getfixturevalue("needs_doubles")
    if (name := f"ordering {kind}") not in product_backends:
        product_backends[name] = gl.Backend("gl", strict=True, **KINDS[kind])
        use_profile(product_backends[name], "gpu")
    with product_backends[name] as chosen:
        yield chosen


def samples(dtype, *shape):
    """Ties and extremes, which show an unstable sort, and then any bits at all."""
    return tied_values(dtype, *shape), random_bits(np.dtype(dtype), *shape)


def stable_order(array, axis=-1, descending=False):
    if array.dtype == np.float16:
        with np.errstate(invalid="ignore"):
            array = array.astype(np.float32)
    if not descending:
        return array.argsort(axis, stable=True)
    return array.shape[axis] - 1 - np.flip(np.flip(array, axis).argsort(axis, stable=True), axis)


def launches(backend, function, *arrays):
    tensors = [backend.asarray(array) for array in arrays]
    before = backend.stats().launches
    results = function(*tensors)
    gl.realize(*results if isinstance(results, tuple) else [results])
    return backend.stats().launches - before, results


def around(*edges):
    return [edge + step for edge in edges for step in (-1, 0, 1)]


# Sorts.


def check_sort(array, axis=-1, descending=False):
    x, order = gl.asarray(array), stable_order(array, axis, descending)
    assert_same(gl.argsort(x, axis=axis, descending=descending), order)
    assert_same(
        gl.sort(x, axis=axis, descending=descending), np.take_along_axis(array, order, axis)
    )


def check_top_k(array, k, largest, axis=-1):
    order = stable_order(array, axis, largest).take(range(k), axis)
    values, indices = gl.top_k(gl.asarray(array), k, axis=axis, largest=largest)
    assert_same(indices, order)
    assert_same(values, np.take_along_axis(array, order, axis))


@each_dtype
def test_sorts_at_the_edges_of_tiles_and_merges(backend, dtype):
    for length in [17, *around(2048, 4096, 2 * 1984, 2 * 3968, 16_384, 32_768)]:
        check_sort(samples(dtype, length)[length % 2], descending=length % 3 == 0)


@slow
@pytest.mark.parametrize("backend", list(KINDS), indirect=True)
def test_sorts_of_many_lines(backend):
    for shape in [(300, 33), (129, 32), (7, 1025), (5, 70, 3), (3, 9001), (2, 40_001, 2)]:
        for descending, array in enumerate(samples("float32", *shape)):
            check_sort(array, 1, bool(descending))
            check_top_k(array, 19, not descending, 1)


def test_runs_that_do_not_interleave(backend):
    rising = np.arange(40_000, dtype=np.float32)
    for array in (rising, rising[::-1], rising * 0, rising % 4096):
        check_sort(array)


@each_dtype
def test_top_k_at_the_edges_of_tiles(backend, dtype):
    for length, k in [(2049, 1), (2052, 8), (4095, 9), (50_000, 50), (9000, 512), (20_000, 513)]:
        check_top_k(samples(dtype, length)[k % 2], k, largest=length % 3 != 0)
    check_top_k(tied_values(dtype, 40_001), 5001, largest=True)


# Selection.


def in_order(array, axis=-1):
    return np.take_along_axis(array, stable_order(array, axis), axis)


def check_statistics(array, count, axis=-1):
    """`nanquantile` is no way to reach NaN's place, so the rows here have none."""
    if array.dtype.kind == "f":
        array = np.where(np.isnan(array), array.dtype.type(np.inf), array)
    fractions = np.linspace(0, 1, count) if count > 1 else np.array([0.3])
    places = np.floor((array.shape[axis] - 1) * fractions).astype(int)
    found = gnp.quantile(gl.asarray(array), fractions, axis, method="lower")
    expected = np.moveaxis(in_order(array, axis).take(places, axis), axis, 0)
    np.testing.assert_array_equal(np.asarray(found), expected, strict=True)


@each_dtype
def test_quantiles_at_the_edges_of_parts(backend, dtype):
    lengths = [*around(4096, 65_536), 140_001]
    for length, count in zip(lengths, [2, 3, 4, 16, 7, 1, 13], strict=True):
        for array in samples(dtype, length):
            check_statistics(array, count)


@slow
def test_quantiles_of_many_lines(backend):
    for shape, axis in [((3, 8501), 1), ((2, 70_001), 1), ((4500, 3), 0), ((5, 1100), 1)]:
        for count, array in zip([5, 2], samples("float32", *shape), strict=True):
            check_statistics(array, count, axis)


@pytest.mark.parametrize("length", [5000, 70_000])
def test_a_median_sees_nan_and_keeps_the_sign_of_zero(backend, length):
    array = np.random.default_rng(0).standard_normal((4, length), np.float32)
    array[1, 77], array[2], array[3, ::2] = -np.nan, -0.0, 1 + array[3, ::2] * 1e-6
    found = np.asarray(gnp.median(gl.asarray(array), axis=1))
    np.testing.assert_array_equal(found, np.median(array, axis=1), strict=True)
    assert np.signbit(found[2])


def check_partition(array, places, axis=-1):
    x, expected = gl.asarray(array), in_order(array, axis)
    order = np.asarray(gnp.argpartition(x, places, axis))
    assert_same(gnp.partition(x, places, axis), np.take_along_axis(array, order, axis))
    np.testing.assert_array_equal(np.sort(order, axis), np.sort(stable_order(array, axis), axis))
    parted = np.take_along_axis(array, order, axis)
    edges = sorted({edge for place in places for edge in (place, place + 1)})
    for found, wanted in zip(*(np.split(y, edges, axis) for y in (parted, expected)), strict=True):
        np.testing.assert_array_equal(in_order(found, axis), wanted)


@each_dtype
def test_partitions_at_the_edges_of_tiles(backend, dtype):
    cases = zip(around(36_864), [[0], [9, 10, 36_863], [4096, 20_000]], strict=True)
    for length, places in [*cases, (70_001, [35_000])]:
        for array in samples(dtype, length):
            check_partition(array, places)


@slow
def test_partitions_of_many_lines(backend):
    check_partition(tied_values("float32", 3, 33_001), [5, 30_000])
    check_partition(random_bits(np.dtype("float32"), 33_001, 2), [17_000], axis=0)
    check_partition(np.arange(99_999, dtype=np.float32)[::-1], [1, 2, 3, 50_000])


# Sums into bins.


def added(base, at, values):
    x = gnp.array(base)
    gnp.add.at(x, at, gl.asarray(values))
    return x


def nearest(total, dtype):
    """Round a fraction to `dtype`, with ties to even."""
    info, size = np.finfo(dtype), abs(total)
    power = size.numerator.bit_length() - size.denominator.bit_length()
    power -= size < Fraction(2) ** power
    step = Fraction(2) ** (max(power, info.minexp) - info.nmant)
    size = round(size / step) * step
    return (np.inf if size > Fraction(float(info.max)) else float(size)) * (-1 if total < 0 else 1)


def exact_sums(base, at, values):
    totals = [Fraction(x) for x in base.tolist()]
    for position, value in zip(at.tolist(), values.tolist(), strict=True):
        totals[position] += Fraction(value)
    return np.array([nearest(total, base.dtype) for total in totals], base.dtype)


def finite_bits(dtype, size):
    array = random_bits(np.dtype(dtype), size)
    return np.where(np.isfinite(array), array, 1)


each_float = pytest.mark.parametrize(
    ("backend", "dtype"), [("gpu", "float32"), *OTHERS[:2]], indirect=["backend"]
)


@each_float
def test_a_float_sum_is_exact_and_rounded_once(backend, dtype):
    rng = np.random.default_rng(0)
    for count, bins in [(8191, 3), (8192, 8193), (8193, 700)]:
        at, wild = rng.integers(0, bins, count), finite_bits(dtype, count)
        tame = rng.standard_normal(count).astype(dtype)
        # All but the small terms cancel.
        hidden = np.concatenate([wild, tame * np.finfo(dtype).tiny, -wild])
        for values, where in [(wild, at), (tame, at), (hidden, np.tile(at, 3))]:
            base = values[:count][rng.integers(0, count, bins)] * (values is not hidden) + 0
            assert_same(added(base, gl.asarray(where), values), exact_sums(base, where, values))


@each_float
def test_ties_overflow_and_special_values_in_a_sum(backend, dtype):
    info, inf, nan = np.finfo(dtype), np.inf, np.nan
    half, least, most = info.eps / 2, info.smallest_subnormal, info.max
    half_step = (most - np.nextafter(most, 0)) / 2
    rows = [  # a base, the terms, and the total
        (1, [half], 1),
        (1, [half, least], 1 + info.eps),
        (-1, [-half, -info.eps], -1 - 2 * info.eps),
        (-1, [-half, -info.eps, least], -1 - info.eps),
        (2, [-least], 2),
        (least, [least, least], 3 * least),
        (most, [most, -most], most),
        (most, [half_step], inf),
        (-most, [-half_step, least], -most),
        (-most, [-most] * 9, -inf),
        (1, [inf, -most, inf], inf),
        (-inf, [1], -inf),
        (inf, [-inf], nan),
        (0, [1, nan], nan),
        (-nan, [], -nan),
        (-0.0, [], -0.0),
        (-0.0, [-0.0], -0.0),
        (-0.0, [0.0], 0.0),
        (-0.0, [-3, 3], 0.0),
        (0.0, [-0.0], 0.0),
    ]
    base, terms, totals = zip(*rows, strict=True)
    at = np.repeat(np.arange(len(rows)), [len(each) for each in terms])
    found = added(np.array(base, dtype), gl.asarray(at), np.concatenate(terms).astype(dtype))
    assert_same(found, np.array(totals, dtype))


def test_every_value_in_one_bin(backend):
    values = np.full(300_000, np.nextafter(np.float32(2), 0))
    found = added(np.zeros(5, np.float32), gl.full(values.size, 3), values)
    assert_same(found, np.float32([0, 0, 0, values.sum(dtype=np.float64), 0]))


@pytest.mark.parametrize(
    "dtype",
    ["int64", *[pytest.param(x, marks=slow) for x in ("uint64", "int32", "uint8", "int16")]],
)
def test_integers_wrap_and_slices_add_along_any_axis(backend, dtype):
    at = np.random.default_rng(0).integers(-9, 9, 2500)
    base, values = random_bits(np.dtype(dtype), 2, 9, 3), random_bits(np.dtype(dtype), 2, 2500, 3)
    found = added(base, (slice(None), gl.asarray(at)), values)
    np.add.at(base, (slice(None), at), values)
    assert_same(found, base)


def test_many_bins_are_counted_with_no_sort(backend):
    array = np.random.default_rng(0).integers(0, 50_000, 100_001, np.int32)
    count, found = launches(backend, lambda x: gnp.bincount(x % 50_000, minlength=50_000), array)
    assert_same(found, np.bincount(array, minlength=50_000))
    assert count <= 4


def test_each_replay_starts_from_zero_and_fixed_work_is_hoisted(backend):
    at = gl.asarray(np.arange(70_000, dtype=np.int32) % 7)
    fixed = gl.asarray(np.arange(70_000, dtype=np.float32) % 5)

    def totals(values):
        result = gnp.zeros(7, np.float32)
        gnp.add.at(result, at, values)
        return result + gnp.median(values)

    step = gl.jit(lambda x: totals(x) + totals(fixed))
    for value in (1, 3, -2):
        assert step(gl.full(70_000, float(value))).tolist() == [10_001 * value + 20_002] * 7


@pytest.mark.parametrize(("dtype", "size"), [("int8", 300), ("int32", 300), ("int64", 5)])
def test_one_reduction_does_not_take_a_negative_index_for_a_large_one(backend, dtype, size):
    at = np.arange(40, dtype=dtype) % 5 - 1
    found = gl.arange(size)[gl.asarray(at) * 1]
    assert_same(found, np.arange(size)[at])


@slow
def test_each_step_of_a_loop_starts_from_zero(backend):
    at = gl.arange(70_000) % 7

    def step(_, x):
        totals = gnp.zeros(7, np.float32)
        gnp.add.at(totals, at, x)
        return totals[at] / 10_000 + gnp.median(x)

    assert set(gl.fori_loop(0, 5, step, gnp.ones(70_000, np.float32)).tolist()) == {32}


@pytest.mark.llvmpipe
def test_auto_leaves_these_to_numpy_on_a_software_renderer(backend, new_backend):
    with new_backend(mode="auto", launch="compute") as auto:
        x, at = gl.asarray(finite_bits("f4", 1 << 17)), gl.arange(1 << 17) % 99
        gl.realize(gl.argsort(x), gnp.partition(x, 9), gnp.median(x.reshape(2, -1), axis=1))
        gl.realize(added(np.zeros(99, np.float32), at, x))
        assert auto.stats().launches == 0


@slow
def test_launches_for_a_million_elements(backend):
    array = np.random.default_rng(0).standard_normal(1 << 20, np.float32)
    at = np.arange(array.size, dtype=np.int32)
    assert launches(backend, gl.sort, array)[0] <= 7
    assert launches(backend, lambda x: tuple(gl.top_k(x, 50)), array)[0] <= 3
    assert launches(backend, lambda x: tuple(gl.top_k(x, 50)), array[:50_000])[0] <= 2
    assert launches(backend, gnp.median, array)[0] <= 8
    assert launches(backend, lambda x: gnp.partition(x, 99), array)[0] <= 10
    assert launches(backend, lambda x, i: added(x[:999], i % 999, x), array, at)[0] <= 4
