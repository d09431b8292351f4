"""Saved models in Chromium: their files, their shapes and calls that do not block."""

import shutil

import numpy as np
import pytest

import glbackend as gl
from glbackend.webgl import weights
from tests.support.chromium import PageError

RNG = np.random.default_rng(0)
TABLE = RNG.integers(-100, 100, (500, 36), np.int8)
MATRIX = RNG.integers(-3, 4, (36, 36)).astype(np.float16)
OFFSETS = RNG.integers(-(2**50), 2**50, 500)
SHAPES = [(1, 6), (2, 3), (1, 20)]


def tokens(shape, seed=0):
    return np.random.default_rng(seed).integers(500, size=shape, dtype=np.int32)


def network(xp, ids):
    rows = xp.astype(xp.asarray(TABLE)[ids], xp.float32)
    hidden = rows @ xp.astype(xp.asarray(MATRIX), xp.float32)
    return {"hidden state": hidden, "offsets": xp.asarray(OFFSETS)[ids]}


@pytest.fixture(scope="module")
def script(saved):
    first, *others = map(tokens, SHAPES)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(weights, "FILE_BYTES", 4096)  # so that tensors straddle files
        return saved(lambda ids: network(gl, ids), first, more_shapes=[(x,) for x in others])


def assert_right(outputs, ids):
    found = {name: (x["shape"], x["data"].tolist()) for name, x in outputs.items()}
    assert found == {name: ([*x.shape], x.ravel().tolist()) for name, x in network(np, ids).items()}


def test_run_picks_the_shape_and_names_the_outputs(script):
    given = list(map(tokens, SHAPES))
    results = script(
        """const model = await load();
        return [model.run({ data: a, shape: [1, 6] }), model.run({ data: b, shape: [2, 3] }),
                model.run(c)];""",
        **dict(zip("abc", given, strict=True)),
    )
    for outputs, ids in zip(results, given, strict=True):
        assert_right(outputs, ids)


def test_the_model_lists_its_inputs_and_outputs(script):
    inputs, outputs = script("const model = await load(); return [model.inputs, model.outputs];")
    shapes = list(map(list, SHAPES))
    assert inputs == [{"name": "ids", "dtype": "int32", "array": "Int32Array", "shapes": shapes}]
    assert [(x["name"], x["dtype"], x["shapes"][1]) for x in outputs] == [
        ("hidden state", "float32", [2, 3, 36]),
        ("offsets", "int64", [2, 3]),
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("run(new Int32Array(6))", "several shapes fit; give an input as {data, shape}"),
        ("run(new Int32Array(7))", r"needs 6 elements \(\[1,6\]\) or .* or 20 .*, not 7"),
        ("runAsync({ data: new Int32Array(6), shape: [3, 2] })", r"not 6 \(\[3,2\]\)"),
        ("run(new ImageData(6, 1))", r"not a picture \(\[1,6\]\)"),
        ("draw(new OffscreenCanvas(1, 1), new Int32Array(20))", "no output is a .* of uint8"),
    ],
)
def test_inputs_that_fit_no_one_shape(script, call, message):
    with pytest.raises(PageError, match=message):
        script(f"await (await load()).{call};")


def test_progress_counts_every_byte_of_narrow_weights_that_are_stored_once(script):
    reports = script("""const reports = [];
        await load({ onProgress: (report) => reports.push(report) });
        return reports;""")
    total = TABLE.nbytes + MATRIX.nbytes + OFFSETS.nbytes
    assert total == sum(path.stat().st_size for path in script.folder.glob("*.bin"))
    loaded = [report["loaded"] for report in reports]
    assert loaded == sorted(set(loaded)) and len(loaded) >= total / 4096
    assert reports[-1] == {"loaded": total, "total": total}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: None, None),
        (lambda path: path.unlink(), "status 404"),
        (lambda path: path.write_bytes(path.read_bytes()[:100]), r"it has 100 bytes, not \d+"),
        (lambda path: path.write_bytes(bytes(99_999)), r"it has 99999 bytes, not \d+"),
    ],
)
def test_weights_from_another_folder_must_be_whole(script, page, tmp_path, damage, message):
    shutil.copytree(script.folder, tmp_path, dirs_exist_ok=True)
    path = min(tmp_path.glob("*.bin"))
    damage(path)
    statements, ids = "return (await load({ weightsUrl })).run(ids);", tokens((1, 20))
    values = {"weightsUrl": page.serve(tmp_path), "ids": ids}
    if message is None:
        assert_right(script(statements, **values), ids)
        return
    with pytest.raises(PageError, match=f"cannot load http.*/{path.name}: {message}"):
        script(statements, **values)


@pytest.mark.parametrize(
    ("options", "message"),
    [("{ progress() {} }", "no option progress"), ("new OffscreenCanvas(1, 1)", "needs a WebGL 2")],
)
def test_load_ignores_no_argument(script, options, message):
    with pytest.raises(PageError, match=message):
        script(f"await load({options});")


@pytest.mark.parametrize("context", ["", "sharedContext"])
def test_overlapping_calls_end_in_order_each_with_its_own_inputs(script, context):
    given = [tokens((1, 20), seed) for seed in range(6)]
    given[2][0, 3] = 500
    order, results = script(
        f"""const model = await load({context}), reused = new Int32Array(20), order = [];
        const calls = given.map((ids, at) => {{
            reused.set(ids);
            if (at === 3) return model.run(reused);
            return model.runAsync(reused).catch(String).finally(() => order.push(at));
        }});
        reused.fill(0);
        return [order, await Promise.all(calls)];""",
        given=given,
    )
    assert order == [0, 1, 2, 4, 5]
    assert results[2] == "RangeError: index 500 is out of range for axis 0, of size 500"
    for at in (0, 1, 3, 4, 5):
        assert_right(results[at], given[at])


def test_load_and_run_async_wait_for_the_gpu_only_through_fences(script):
    """Each call that can block is logged if work was drawn or linked since the last fence."""
    ids = tokens((1, 20))
    blocked, left, outputs = script(
        """const gl = newContext(), blocked = [], buffers = new Set();
        let isBusy = false;
        const watch = (names, see) => names.forEach((name) => {
            const real = gl[name].bind(gl);
            gl[name] = (...given) => {
                const got = real(...given);
                see(name, given, got);
                return got;
            };
        });
        watch(["drawArrays", "linkProgram"], () => (isBusy = true));
        watch(["clientWaitSync"], (name, given, got) => (isBusy &&= got === gl.TIMEOUT_EXPIRED));
        watch(["getError", "getBufferSubData", "checkFramebufferStatus", "finish"],
            (name) => isBusy && blocked.push(name));
        watch(["getProgramParameter"], (name, [, asked]) =>
            isBusy && asked === gl.LINK_STATUS && blocked.push(name));
        watch(["readPixels"], (name, given) => given[6] === 0 || blocked.push(name));
        watch(["createBuffer"], (name, given, buffer) => buffers.add(buffer));
        watch(["deleteBuffer"], (name, [buffer]) => buffers.delete(buffer));
        const outputs = await (await load(gl)).runAsync(ids);
        return [blocked, buffers.size, outputs];""",
        ids=ids,
    )
    assert (blocked, left) == ([], 0)
    assert_right(outputs, ids)


@pytest.mark.parametrize(
    ("interruption", "message"),
    [
        ("model.dispose()", "after dispose"),
        ("gl.getExtension('WEBGL_lose_context').loseContext()", "context was lost"),
        ("gl.enable(0)", "error 0x500"),
    ],
)
def test_every_waiting_call_is_rejected(script, interruption, message):
    errors = script(f"""const gl = newContext(), model = await load(gl);
        const calls = [0, 1].map(() => model.runAsync(new Int32Array(20)).catch(String));
        {interruption};
        return Promise.all(calls);""")
    assert len(errors) == 2 and all(message in error for error in errors), errors


def test_with_parallel_compilation_no_program_is_asked_about_until_all_are_done(script):
    asked = script("""const gl = newContext(), asked = [], DONE = 0x91b1;
        const extension = gl.getExtension.bind(gl), parameter = gl.getProgramParameter.bind(gl);
        gl.getExtension = (name) =>
            name.includes("parallel") ? { COMPLETION_STATUS_KHR: DONE } : extension(name);
        gl.getProgramParameter = (program, name) => {
            asked.push(name !== DONE ? "linked" : asked.length < 3 ? "busy" : "done");
            return name === DONE ? asked.at(-1) === "done" : parameter(program, name);
        };
        await load(gl);
        return asked;""")
    programs = asked.count("linked")
    assert programs > 1
    assert asked == ["busy"] * 3 + ["done"] * programs + ["linked"] * programs


def test_default_integers_travel_as_32_bits(saved):
    def function(x, n):
        return gl.argsort(x), n * 2**20, n / 2, (x > 0).sum() / 3, gl.astype(n, gl.uint8).sum()

    script = saved(function, np.float32([0, 0, 0]), gl.arange(3))
    x = np.float32([3, -1, 2])
    outputs = script("return (await load()).run(x, n);", x=x, n=np.int32([1, 2, 3]))
    assert [y["data"].dtype.name for y in outputs] == ["int32"] * 2 + ["float32"] * 2 + ["uint32"]
    assert [y["data"].tolist() for y in outputs[:3]] == [
        [1, 2, 0],
        [2**20, 2**21, 3 * 2**20],
        [0.5, 1, 1.5],
    ]
    message = script(
        "try { (await load()).run(x, n); } catch (error) { return error.message; }",
        x=x,
        n=np.int32([1, 2, 2**11]),
    )
    assert "one does not fit" in message
