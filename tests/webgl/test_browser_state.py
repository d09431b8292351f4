"""Captured tensors that a saved model writes, and its random generators."""

import numpy as np
import pytest

import glbackend as gl
from tests.random import reference


def values(outputs):
    return [output["data"].tolist() for output in outputs]


def test_state_of_every_kind_goes_on_until_reset(saved, any_backend):
    def first_values(xp):
        narrow = [xp.asarray([1, 2, 3], dtype=dtype) for dtype in (xp.int8, xp.uint16, xp.float16)]
        return [*narrow, xp.asarray([2**40, 0, -7], dtype=xp.int64), xp.zeros(3, dtype=xp.float32)]

    def step(xp, state, pair, x):
        before = [xp.asarray(each, copy=True) for each in (*state, *pair)]
        for each in state:
            each[1:] += xp.astype(x, each.dtype)
        pair[0][...], pair[1][...] = before[-1], before[-2]
        return before

    state, pair = first_values(gl), [gl.ones(3), gl.asarray([np.nan, np.inf, -0.0])]
    x = np.int32([5, 100])
    runs = saved(lambda x: step(gl, state, pair, x), x)(
        """const model = await load(), twin = await load();
        const runs = [model.run(x), model.runAsync(x), model.runAsync(x)];
        model.reset();
        return Promise.all([...runs, model.runAsync(x), model.run(x), twin.run(x)]);""",
        x=x,
    )
    host = first_values(np), [np.ones(3), np.array([np.nan, np.inf, -0.0])]
    wanted = [[each.tolist() for each in step(np, *host, x)] for _ in range(3)]
    assert repr(list(map(values, runs))) == repr([wanted[at] for at in (0, 1, 2, 0, 1, 0)])
    assert state[0].tolist() == [1, 2, 3]


def test_a_cache_is_shared_by_the_shapes_and_kept_from_a_failed_run(saved):
    cache, length = gl.zeros((4, 2)), gl.zeros((), dtype=gl.int32)

    def append(rows):
        cache[length + gl.arange(len(rows))] = rows
        length[...] += len(rows)
        return cache, length

    script = saved(
        append, np.ones((2, 2), np.float32), more_shapes=[(np.ones((1, 2), np.float32),)]
    )
    error, outputs = script("""const model = await load();
        model.run(Float32Array.of(1, 2, 3, 4));
        model.run(Float32Array.of(5, 6));
        const error = await model.runAsync(Float32Array.of(9, 9, 9, 9)).catch(String);
        return [error, model.run(Float32Array.of(7, 8))];""")
    assert "index 4 is out of range" in error
    assert values(outputs) == [[1, 2, 3, 4, 5, 6, 7, 8], [4]]
    assert not list(script.folder.glob("*.bin"))  # zeros need no file


def test_one_shape_reads_what_only_another_writes(saved):
    memory = gl.ones(2)

    def recall_or_store(x):
        if x.shape == (2,):
            memory[:] = x
        return 2**memory * x[0]

    script = saved(recall_or_store, [0.0], more_shapes=[([0.0, 0.0],)])
    runs = script("""const model = await load();
        return [[1], [2, 3], [1]].map((x) => model.run(Float32Array.from(x)));""")
    assert list(map(values, runs)) == [[[2, 2]], [[8, 16]], [[4, 8]]]


def test_a_generator_goes_on_across_shapes_until_reset(saved):
    rng = gl.random.default_rng(7)
    script = saved(lambda x: gl.stack([rng.random(5) for _ in x]), [0], more_shapes=[([0, 0],)])
    runs = script("""const model = await load(), run = (n) => model.run(new Int32Array(n))[0].data;
        return [run(2), run(1), run(2), (model.reset(), run(1))];""")
    for found, draws in zip(runs, [(0, 1), (2,), (3, 4), (0,)], strict=True):
        assert found.tolist() == [x for draw in draws for x in reference.uniforms(7, draw, 5, 24)]


def test_python_cannot_read_the_state(tmp_path):
    count = gl.zeros(1)

    def step():
        if count[0] < 3:
            count[0] += 1

        return count

    with pytest.raises(ValueError, match="or its state's"):
        gl.save_webgl(tmp_path, step)


def test_a_replaced_tensor_is_state_too(saved):
    class Wave:
        def __init__(self):
            self.now, self.before, self.pair = gl.ones(2), gl.zeros(2), (gl.zeros(1), gl.ones(1))

        def step(self, x):
            self.before[...] = self.now + self.before + x
            self.now, self.before = self.before, self.now
            self.pair = self.pair[1], self.pair[0] + self.pair[1]
            return self.now * 1, self.pair[1] * 1

    wave, x = Wave(), np.float32([0, 1])
    runs = saved(wave.step, x)(
        "const model = await load(); return [1, 2, 3].map(() => model.run(x));", x=x
    )
    assert list(map(values, runs)) == [[[1, 2], [1]], [[2, 4], [2]], [[3, 7], [3]]]
    assert wave.now.tolist() == [1, 1]
