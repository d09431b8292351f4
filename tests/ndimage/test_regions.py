"""Labels, holes, distances and measurements, against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import glbackend as gl
import glbackend.numpy as gnp
from benchmarks.regions import blobs, spiral
from glbackend.glsl import regions as region_passes
from glbackend.kernels.regions import MAX_LINE
from glbackend.ndimage import regions
from tests.conftest import open_gl

RNG = np.random.default_rng(5)
NOISE = RNG.random((37, 53))
LABELS = ndimage.label(NOISE > 0.55)[0]
MEASURES = ("sum_labels", "mean", "maximum", "minimum", "center_of_mass")
HEXAGON = [[1, 1, 0], [1, 1, 1], [0, 1, 1]]
STRUCTURES = [None, np.ones((3, 3)), np.eye(3), [[0, 1, 0]] * 3, np.zeros((3, 3))]


@pytest.fixture
def on_numpy(shared_backends):
    with shared_backends("cpu") as backend:
        yield backend


def check_label(mask, structure=None):
    labels, count = gl.ndimage.label(gl.asarray(mask), structure)
    want, number = ndimage.label(mask, structure)
    assert_array_equal(labels.numpy(), want, strict=True)
    assert type(count) is int
    assert count == number


def comb(side):
    """Teeth that start ever higher, and are joined only at the bottom."""
    rows, columns = np.indices((side, side))
    return ((columns % 2 == 0) & (rows + columns >= side)) | (rows == side - 1)


@pytest.mark.parametrize(
    ("shape", "connectivity"), [((20, 300), 1), ((20, 300), 2), ((3, 9, 260), 3)]
)
def test_wide_pictures_are_labelled_on_numpy(shared_backends, shape, connectivity):
    mask = np.random.default_rng(0).random(shape) > 0.6
    with shared_backends("cpu"):
        check_label(mask, ndimage.generate_binary_structure(len(shape), connectivity))


def test_labels_have_scipys_numbers(packed_or_cpu):
    for mask in (NOISE > 0.41, NOISE > 0.7, NOISE > 2, NOISE >= 0, spiral(53), comb(53)):
        check_label(mask)


@pytest.mark.slow
def test_labels_of_any_rank_and_structure(any_backend):
    for structure in STRUCTURES[: 2 if any_backend.renderer else None]:
        check_label(NOISE > 0.55, structure)
    check_label(RNG.random((9, 300)) > 0.5)
    check_label(RNG.random((7, 1, 9, 6)) > 0.75, ndimage.generate_binary_structure(4, 2))
    check_label(np.where(NOISE[0] > 0.3, np.nan, 0).astype(np.float32))
    for shape in [(), (1, 1), (0, 3)]:
        check_label(np.ones(shape, np.int8))


@pytest.fixture
def no_atomics(monkeypatch):
    monkeypatch.setattr(regions, "MAX_LINKS", 0)


@pytest.mark.slow
def test_labels_in_a_plane_follow_contours(gl_backend, no_atomics):
    rings = np.abs(np.indices((21, 21)) - 10).sum(axis=0) % 4 < 2  # holes in holes
    for structure in STRUCTURES[:2]:
        for mask in (NOISE > 0.2, NOISE > 0.41, NOISE > 0.6, NOISE >= 0, comb(53), rings):
            check_label(mask, structure)
    across = np.zeros((3, 3, 3), bool)
    across[:, 1] = True
    check_label(RNG.random((9, 3, 11)) > 0.55, across)
    masks = RNG.random((3, 9, 10)) > 0.4
    labels, _ = gl.vmap(gl.ndimage.label)(gl.asarray(masks))
    assert_array_equal(labels.numpy(), [ndimage.label(mask)[0] for mask in masks])


@pytest.mark.slow
def test_other_labels_with_no_atomics(packed_backend, no_atomics):
    check_label(NOISE > 0.5, HEXAGON)
    check_label(NOISE > 0.3, np.eye(3))


@pytest.mark.slow
@pytest.mark.parametrize(("side", "max_links"), [(1024, regions.MAX_LINKS), (256, 0)])
def test_a_long_path_takes_few_launches(packed_backend, monkeypatch, side, max_links):
    monkeypatch.setattr(regions, "MAX_LINKS", max_links)
    side = side if packed_backend._engine.device.target.workgroups else 256
    for mask in (spiral(side), comb(side), blobs(side), np.ones(side * side, bool)):
        before = packed_backend.stats().launches
        check_label(mask)
        assert packed_backend.stats().launches - before <= 60


def test_a_join_that_is_cut_short_raises(monkeypatch):
    monkeypatch.setattr(region_passes, "_JOIN_STEPS", 0)
    backend = open_gl()
    try:
        if not backend._engine.device.target.workgroups:
            pytest.skip("this driver has no atomics")
        with pytest.raises(gl.ShaderError, match="ran out of steps"):
            gl.ndimage.label(backend.asarray(NOISE > 0.41))
    finally:
        backend.close()


def test_mode_auto_labels_on_numpy_where_there_are_no_atomics(packed_backend, no_atomics):
    backend = open_gl(mode="auto", strict=False)
    try:
        with backend:
            check_label(NOISE > 0.41, HEXAGON)
            labels, _ = gl.jit(lambda x: gl.ndimage.label(x, HEXAGON))(gl.asarray(NOISE > 0.55))
            assert_array_equal(labels.numpy(), ndimage.label(NOISE > 0.55, HEXAGON)[0])
        assert backend.stats().launches < 10
    finally:
        backend.close()


def test_label_outputs(on_numpy):
    out, dots = gl.zeros(NOISE.shape, dtype=gl.uint16), gl.asarray(np.arange(600) % 2)
    assert gl.ndimage.label(gl.asarray(NOISE > 0.55), output=out) == LABELS.max()
    assert_array_equal(out.numpy(), LABELS)
    with pytest.raises(OverflowError, match="uint8 cannot number"):
        gl.ndimage.label(dots, output=gl.uint8)


def test_holes(packed_or_cpu):
    filled = gl.ndimage.binary_fill_holes(gl.asarray(NOISE > 0.45))
    assert_array_equal(filled.numpy(), ndimage.binary_fill_holes(NOISE > 0.45), strict=True)


@pytest.mark.parametrize(
    "options",
    [
        *({"structure": each} for each in STRUCTURES[1:4]),
        {"structure": np.ones((1, 3))},
        {"structure": [[1, 1], [0, 1]]},
        {"origin": (0, 1), "structure": np.ones((3, 3))},
        {"axes": (1,)},
        {"structure": np.ones((1, 1))},
        {"structure": np.ones((3, 5))},
        {"structure": [[1, 0, 1, 0, 1]]},
        {"structure": np.ones((4, 3)), "origin": (-1, 0)},
    ],
)
def test_holes_for_other_structures(on_numpy, options):
    filled = gl.ndimage.binary_fill_holes(gl.asarray(NOISE > 0.3), **options)
    assert_array_equal(filled.numpy(), ndimage.binary_fill_holes(NOISE > 0.3, **options))


@pytest.mark.slow
@pytest.mark.parametrize("extra", [(1, 1), (2, 4)], ids=["one-way", "wide"])
def test_any_structure_fills_a_spiral_in_few_launches(packed_backend, extra):
    structure = np.pad(ndimage.generate_binary_structure(2, 1), 1)
    structure[extra] = True
    walls = ~np.kron(spiral(48), np.ones((2, 2), bool))[:-2, :-2]  # its path is 2,300 long
    walls = np.pad(walls, 2, constant_values=True)
    walls[2, :2], walls[-1, 50] = False, False
    walls[40:47, 40:47], walls[43, 43] = True, False
    before = packed_backend.stats().launches
    filled = gl.ndimage.binary_fill_holes(gl.asarray(walls), structure).numpy()
    assert_array_equal(filled, ndimage.binary_fill_holes(walls, structure))
    assert filled[43, 43]
    assert packed_backend.stats().launches - before < 500


@pytest.mark.slow
@pytest.mark.parametrize("dilates", [True, False])
def test_a_seed_spreads_through_a_spiral_in_few_launches(packed_backend, dilates):
    name = "binary_dilation" if dilates else "binary_erosion"
    mask, seed = spiral(96), np.full((96, 96), not dilates)
    mask[40, 50], seed[0, 0] = False, dilates
    options = {"iterations": 0, "mask": mask, "border_value": int(not dilates)}
    before = packed_backend.stats().launches
    got = getattr(gl.ndimage, name)(gl.asarray(seed), **options).numpy()
    assert_array_equal(got, getattr(ndimage, name)(seed, **options))
    assert packed_backend.stats().launches - before < 500


def check_distances(mask, sampling=None):
    got, indices = gl.ndimage.distance_transform_edt(gl.asarray(mask), sampling, True, True)
    want, places = ndimage.distance_transform_edt(mask, sampling, True, True)
    assert got.dtype == np.float32
    assert_allclose(got.numpy(), want, rtol=4e-7)
    if sampling is None:
        assert_array_equal(indices.numpy(), places, strict=True)


@pytest.mark.slow
def test_distances_and_their_ties(any_backend):
    wide = RNG.random((21, 150))
    for share in (0.5, 0.02, 0.001, 0, 2):
        check_distances(wide >= share)
    check_distances(wide > 0.01, (2.5, 0.3))


@pytest.mark.slow
def test_the_longest_search_is_not_cut_short(packed_backend):
    mask = np.ones((2, MAX_LINE), bool)
    mask[0, 0] = mask[1, -1] = False
    check_distances(mask)


def test_distances_of_any_rank(on_numpy):
    for shape in [(), (40,), (1, 9), (6, 7, 16), (3, 70_000), (0, 2)]:
        mask = np.random.default_rng(0).random(shape) > (0.03 if len(shape) != 2 else 1e-4)
        want = ndimage.distance_transform_edt(mask, 0.5)
        assert_allclose(gl.ndimage.distance_transform_edt(gnp.array(mask), 0.5), want, rtol=1e-15)
    out = gl.zeros(NOISE.shape, dtype=gl.float64)
    assert gl.ndimage.distance_transform_edt(gl.asarray(NOISE > 0.1), distances=out) is None
    assert_array_equal(out.numpy(), ndimage.distance_transform_edt(NOISE > 0.1))


def check_measures(values, labels, index):
    for name in MEASURES:
        given = [None if x is None else gl.asarray(x) for x in (values, labels)]
        with np.errstate(invalid="ignore"):
            want = getattr(ndimage, name)(values, labels, index)
        got = getattr(gl.ndimage, name)(*given, index)
        got = np.array([x.numpy() for x in got]) if isinstance(got, tuple) else got.numpy()
        assert got.shape == np.shape(want), name
        assert_allclose(got, want, rtol=1e-13 if values.dtype == float else 1e-6, err_msg=name)


@pytest.mark.slow
def test_measurements_on_shaders(packed_backend):
    check_measures(NOISE.astype(np.float32), LABELS, np.arange(LABELS.max() + 3))
    assert gl.ndimage.find_objects(gl.asarray(LABELS)) == ndimage.find_objects(LABELS)


@pytest.mark.parametrize("dtype", ["float32", "float64", "uint8", "int64", "bool"])
def test_measurements_on_numpy(on_numpy, dtype):
    values = (NOISE * 255).astype(dtype)
    for index in (None, 7, [3, 1, 3, -2, 400], [5, 10**6, 2], [[1, 2], [0, 4]], range(1, 9)):
        if dtype == "float32" or index in (None, [3, 1, 3, -2, 400]):
            check_measures(values, LABELS, index)
    assert gl.ndimage.mean(gl.asarray(values), LABELS, []).shape == (0,)
    check_measures(values, None, None)
    check_measures(values, LABELS[0] / 2, [0.5, 1, 0.25])
    check_measures(values, NOISE > 0.5, [0, 1])


def test_totals_of_integers_are_exact_and_nan_is_scipys(on_numpy):
    values = gl.asarray(np.int32([2**30 + 1, -(2**30), 5]))
    assert gl.ndimage.sum_labels(values, [1, 1, 2], [1, 2]).tolist() == [1, 5]
    check_measures(np.array([1, np.nan, 3, np.nan, -np.inf]), np.array([1, 1, 1, 2, 3]), [1, 2, 3])


def test_labels_are_matched_exactly(packed_or_cpu):
    def totals(labels, index):
        return gl.ndimage.sum_labels(gl.asarray([1.0, 2, 4]), labels, index).tolist()

    assert totals(gl.asarray([0.1, 0.1, 0.2]), 0.1) == 3
    assert totals(gl.asarray([0.1, 0.1, 0.2]), [0.2, 0.1]) == [4, 3]
    large = np.uint64([2**62 + 1, 2**62 + 2, 2**64 - 1])
    assert totals(large, [2**62 + 2, 2**62 + 1, -1]) == [2, 1, 0]
    assert totals(large, [2**64 - 1, 2**64 - 2, 2**62 + 2]) == [4, 0, 2]


def test_lists_of_float_labels_and_masses_that_overflow(on_numpy):
    assert gl.ndimage.sum_labels([1, 2], [0.1, 0.2], np.array([0.2])).tolist() == [2]
    assert np.isnan(gl.ndimage.center_of_mass(gl.asarray([3e38, 3e38]))[0].numpy())


def test_numpy_arrays_get_float64_and_numpys_scalars(on_numpy):
    found = gl.ndimage.mean(gnp.array([1, 2, 4], np.uint8))
    assert (type(found), found) == (np.float64, 7 / 3)


def test_random_shapes_and_structures_on_numpy(on_numpy):
    rng = np.random.default_rng(1)
    for _ in range(60):
        shape = rng.integers(1, 10, rng.integers(1, 5))
        mask, used = rng.random(shape) > rng.random(), rng.random((3,) * len(shape)) > 0.6
        check_label(mask, used | np.flip(used))
        check_distances(mask | (rng.random(shape) > 0.3))


def test_boxes(on_numpy):
    volume = RNG.integers(-1, 60, (3, 4, 5))
    for labels, most in [
        (LABELS, 0),
        (LABELS, 3),
        (volume, 0),
        (volume[0, 0], 70),
        (NOISE > 0.9, 0),
    ]:
        want = ndimage.find_objects(labels, int(most or labels.max()))
        assert gl.ndimage.find_objects(gl.asarray(labels), most) == want
    assert gl.ndimage.find_objects(gl.zeros((2, 2), dtype=int)) == []


def pipeline(nd, x, index):
    mask = nd.binary_fill_holes(x > 0.5)
    labels, count = nd.label(mask)
    depths = nd.distance_transform_edt(mask)
    return labels, count, *(getattr(nd, name)(depths, labels, index) for name in MEASURES)


@pytest.mark.slow
def test_a_pipeline_under_jit_and_vmap(packed_or_cpu):
    pictures = RNG.random((3, 14, 19), np.float32)
    mapped = gl.jit(gl.vmap(lambda x, index: pipeline(gl.ndimage, x, index), (0, None)))
    for index in ([1, 2, 3], [4, 2, 1]):
        want = zip(*[pipeline(ndimage, x, index) for x in pictures], strict=True)
        for got, each in zip(mapped(gl.asarray(pictures), gl.asarray(index)), want, strict=True):
            assert_allclose(got.numpy(), each, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("label", {"structure": np.ones((3, 2))}, "needs the shape"),
        ("label", {"structure": np.tri(3)}, "symmetric"),
        ("distance_transform_edt", {"sampling": (1, 0)}, "must not be 0"),
        ("distance_transform_edt", {"return_distances": False}, "needs return_distances"),
        ("distance_transform_edt", {"indices": np.zeros((2, 1, 2))}, "needs a tensor of int32"),
        ("maximum", {"labels": [[1, 1]], "index": 2}, "no element has"),
        ("find_objects", {"max_label": 2**40}, "cannot list"),
    ],
)
def test_bad_arguments(on_numpy, name, arguments, message):
    with pytest.raises(ValueError, match=message):
        gl.realize(getattr(gl.ndimage, name)(gl.asarray([[1, 2]]), **arguments)).numpy()


def test_labels_and_holes_in_a_browser(page):
    def find(nd, x):
        return [*nd.label(x), nd.binary_fill_holes(x)]

    mask = NOISE > 0.45
    results = page.run(gl.export_webgl(lambda x: find(gl.ndimage, x), mask), mask)
    for got, want in zip(results, find(ndimage, mask), strict=True):
        assert_array_equal(got, want)
