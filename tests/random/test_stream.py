"""Which bits a seed gives. These values must never change."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import glbackend as gl
from glbackend.array.tensor import record
from glbackend.graph.nodes import Apply, Constant
from glbackend.ops.philox import philox_blocks
from glbackend.ops.random import RANDOM_WORD
from glbackend.random import default_rng
from tests.random import reference

SEED = 0x0123456789ABCDEF

# Random123's known answers for philox4x32 with 10 rounds: counter, key, result.
KNOWN_ANSWERS = [
    ([0] * 4, [0] * 2, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
    ([0xFFFFFFFF] * 4, [0xFFFFFFFF] * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
    (
        [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
        [0xA4093822, 0x299F31D0],
        [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
    ),
]


@pytest.mark.parametrize(("counter", "key", "want"), KNOWN_ANSWERS)
def test_the_published_answers_on_the_host(counter, key, want):
    assert reference.philox(counter, key) == want
    for count in (1, 100):
        blocks = philox_blocks(np.full(count, counter[0]), counter[1], [*key, *counter[2:]])
        assert blocks.tolist() == [want] * count


def test_the_published_answers_in_a_shader(gl_backend):
    words = default_rng(0).integers(2**32, size=4, dtype=gl.uint32)
    assert words.tolist() == KNOWN_ANSWERS[0][2]
    # No draw is long enough to reach this block, so the op is given its indices.
    (block, part, *draw), key, want = KNOWN_ANSWERS[2]
    index = gl.asarray((4 * block + np.arange(4)).astype(np.uint32).view(np.int32))
    scalars = [Constant(np.uint32(word)) for word in (*key, *draw, part)]
    node = Apply(RANDOM_WORD, (4,), gl.uint32, (index._node, *scalars))
    assert record(gl_backend, node).tolist() == want


def test_a_seed_gives_these_values_in_every_release(any_backend):
    rng = default_rng(2024)
    assert (rng.random(5) * 2**24).tolist() == [10128235, 4505744, 16518825, 1402508, 5809684]
    assert rng.integers(-10, 1000, 5).tolist() == [290, 627, 443, 172, 290]
    assert default_rng([1, 2, 3]).integers(1000, size=5).tolist() == [952, 138, 949, 747, 270]
    assert default_rng(2**64).integers(1000, size=5).tolist() == [424, 478, 545, 996, 464]


def test_floats_follow_the_documented_stream(any_backend):
    rng = default_rng(SEED)
    assert rng.random((7, 11)).ravel().tolist() == reference.uniforms(SEED, 0, 77, 24)
    normals = rng.standard_normal(77).numpy()
    np.testing.assert_allclose(normals, reference.normals(SEED, 1, 77, 1), 1e-6, 2e-6)


def test_a_single_number_is_the_first_of_its_draw(any_backend):
    rng = default_rng(SEED)
    assert [float(rng.random())] == reference.uniforms(SEED, 0, 1, 24)
    assert int(rng.integers(-5, 1000)) == reference.integer(SEED, 1, 0, -5, 1000)
    assert [float(rng.standard_normal())] == pytest.approx(reference.normals(SEED, 2, 1, 1), 1e-5)


def test_doubles_follow_the_documented_stream(any_backend, needs_doubles):
    rng = default_rng(SEED)
    assert rng.random(77, gl.float64).tolist() == reference.uniforms(SEED, 0, 77, 53)
    normals = rng.standard_normal(77, gl.float64)[::-1].numpy()[::-1]
    np.testing.assert_allclose(normals, reference.normals(SEED, 1, 77, 2), atol=1e-14)


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("bool", 0, 2),
        ("int8", -128, 128),
        ("uint8", 3, 250),
        ("int16", -5, -4),
        ("int32", -(2**31), 2**31),
        ("int32", -(2**31), 2**30),
        ("uint32", 1, 2**32),
        ("int64", -7, 1000),
        ("int64", -1, 2**32),
        ("int64", -(2**63), 2**63),
        ("uint64", 5, 2**64 - 12345),
    ],
)
def test_integers_follow_the_documented_stream(any_backend, dtype, low, high):
    want = [reference.integer(SEED, 0, at, low, high) for at in range(61)]
    found = default_rng(SEED).integers(low, high, 61, dtype)
    assert (found.dtype, found.tolist()) == (dtype, want)
    assert default_rng(SEED).integers(low, high - 1, 61, dtype, endpoint=True).tolist() == want
    assert default_rng(SEED).integers([low], [high] * 61, dtype=dtype).tolist() == want


def test_each_element_may_have_its_own_range(any_backend):
    lows, highs = np.array([[-7], [0], [2**31 - 9]], np.int32), np.full(5, 2**31 - 1, np.int32)
    want = [reference.integer(SEED, 0, at, int(lows[at // 5, 0]), 2**31 - 1) for at in range(15)]
    assert default_rng(SEED).integers(gl.asarray(lows), gl.asarray(highs)).ravel().tolist() == want


def test_a_view_of_a_pending_draw_has_the_same_elements(any_backend):
    def views(draw):
        return [draw()[::-1, 1::3], draw().T, draw().ravel()[3:], draw()[:, ::50], draw()[5, 7]]

    for method in ("random", "standard_normal"):

        def draw(method=method):
            return getattr(default_rng(1), method)((67, 101))

        whole = draw().numpy()
        for view, want in zip(views(draw), views(lambda whole=whole: whole), strict=True):
            np.testing.assert_array_equal((-view).numpy(), -want)


def test_a_large_draw_is_the_same_on_numpy(gl_backend):
    def draws(backend):
        rng = default_rng(SEED, device=backend)
        return rng.random(300_001).numpy(), rng.integers(-10, 1000, 300_001).numpy()

    np.testing.assert_array_equal(draws(gl_backend), draws(gl.Backend("cpu")))


def test_a_draw_fuses_into_its_reader_and_uploads_nothing(gl_backend):
    rng = default_rng(0)

    def inside():
        x, y = rng.random(4000), rng.uniform(-1, 1, 4000)
        return x * x + y * y + rng.normal(0, 0.01, 4000) < 1

    gl.realize(inside())
    before = gl_backend.stats()
    gl.realize(inside())
    after = gl_backend.stats()
    assert after.launches - before.launches == 1
    assert (after.uploads, after.compiles) == (before.uploads, before.compiles)


def test_a_captured_generator_advances_with_no_new_trace(any_backend):
    traces = []

    def step(rng, x, scale):
        traces.append(rng)
        return x + rng.normal(0.0, scale, x.shape), rng.integers(100, size=3)

    x, plain, captured = gl.zeros(9), default_rng(5), default_rng(5)
    jitted = gl.jit(lambda x, scale: step(captured, x, scale))
    compiles = []
    for scale in (1.0, 2.0, 0.5):
        for got, want in zip(jitted(x, scale), step(plain, x, scale), strict=True):
            assert got.tolist() == want.tolist()
        assert captured.random(9).tolist() == plain.random(9).tolist()
        compiles.append(any_backend.stats().compiles)
    assert traces.count(captured) == 1
    assert len(set(compiles)) == 1
    with pytest.raises(ValueError, match="scale must not be negative"):
        jitted(x, -1.0)


def test_generators_that_a_jitted_function_makes_or_is_given(any_backend):
    seeded, fresh = (gl.jit(lambda seed=seed: default_rng(seed).random(9)) for seed in (3, None))
    assert seeded().tolist() == seeded().tolist() == reference.uniforms(3, 0, 9, 24)
    assert fresh().tolist() != fresh().tolist()
    inner, rng = gl.jit(lambda rng: rng.random(9)), default_rng(3)
    outer = gl.jit(lambda: inner(rng))
    found = [inner(rng).tolist(), outer().tolist(), outer().tolist(), inner(rng).tolist()]
    assert found == [reference.uniforms(3, draw, 9, 24) for draw in range(4)]
    with pytest.raises(ValueError, match="cannot copy a generator"):
        gl.jit(lambda: copy.copy(rng).random(9))()


def test_threads_share_a_generator_and_never_repeat_a_draw(any_backend):
    rng = default_rng(3, device=any_backend)
    jitted = gl.jit(lambda: rng.random(9))
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda at: (jitted() if at % 2 else rng.random(9)).tolist(), range(60))
        assert sorted(found) == sorted(reference.uniforms(3, draw, 9, 24) for draw in range(60))


def test_copies_and_pickles_go_on_from_the_same_place(any_backend):
    rng = default_rng(SEED)
    rng.random()
    twins = [copy.copy(rng), copy.deepcopy(rng), pickle.loads(pickle.dumps(rng)), rng]
    assert [x.random(9).tolist() for x in twins] == [reference.uniforms(SEED, 1, 9, 24)] * 4
    assert default_rng(rng) is rng


def test_the_draw_number_carries_into_its_high_word(any_backend):
    rng = default_rng()
    rng.__setstate__((SEED, 2**32 - 1))
    draw = gl.jit(lambda: rng.random(9))
    for number in (2**32 - 1, 2**32):
        assert draw().tolist() == reference.uniforms(SEED, number, 9, 24)
