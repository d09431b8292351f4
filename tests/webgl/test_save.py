"""What `save_webgl` writes and refuses. None of this needs a browser."""

import json
import os
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest

import glbackend as gl
from glbackend.webgl.export import runtime
from tests.support.processes import ROOT, linux_only, run_python

X = np.ones((8, 64), np.float32)
TSC = ROOT / "node_modules/.bin/tsc"


def plan_in(folder):
    start, _, plan = (folder / "model.js").read_text(encoding="utf-8").partition("\nconst PLAN = ")
    assert start == runtime()
    return json.loads(plan.partition(";\n")[0])


def test_shapes_share_the_weights_and_the_work_at_load(tmp_path):
    rng = np.random.default_rng(0)
    filters = gl.asarray(rng.integers(-9, 9, (64, 3, 7, 7), np.int8))

    def layer(x):
        return gl.nn.conv2d(x, gl.astype(filters, gl.float32))

    one, *more = ((np.ones((n, 3, 64, 64), np.float32),) for n in (1, 2, 3, 1))
    gl.save_webgl(tmp_path / "one", layer, *one)
    gl.save_webgl(tmp_path / "more", layer, *one, more_shapes=more)
    alone, shared = plan_in(tmp_path / "one"), plan_in(tmp_path / "more")
    assert len(shared["shapes"]) == 3
    assert len(shared["atLoad"]) == len(alone["atLoad"]) > 0
    assert [path.read_bytes() for path in (tmp_path / "more").glob("*.bin")] == [
        filters.numpy().tobytes()
    ]


def test_saving_again_replaces_the_model_and_nothing_else(tmp_path):
    (tmp_path / "weights-mine.bin").write_text("mine")
    names = []
    for scale in (2, 3):
        gl.save_webgl(str(tmp_path), lambda x, scale=scale: x * gl.asarray(scale * X), X)
        names += [file["name"] for file in plan_in(tmp_path)["files"]]
    assert len(set(names)) == 2
    assert set(os.listdir(tmp_path)) == {"model.js", "model.d.ts", "weights-mine.bin", names[1]}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_weights_of_a_renamed_model_stay(tmp_path):
    gl.save_webgl(tmp_path, lambda x: x * gl.asarray(2 * X), X)
    (tmp_path / "model.js").rename(tmp_path / "first.js")
    (tmp_path / "model.d.ts").rename(tmp_path / "first.d.ts")
    before = contents(tmp_path)
    gl.save_webgl(tmp_path, lambda x: x * gl.asarray(3 * X), X)
    assert before.items() < contents(tmp_path).items()


@pytest.mark.parametrize("name", ["model.js", "model.d.ts"])
@pytest.mark.parametrize("is_edited", [False, True])
def test_a_file_of_the_users_own_is_refused(tmp_path, name, is_edited):
    if is_edited:
        gl.save_webgl(tmp_path, gl.exp, X)
    with (tmp_path / name).open("ab") as file:
        file.write(b"export const mine = '\xe9';\n")
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match=f"{name} was not written by save_webgl"):
        gl.save_webgl(tmp_path, gl.sin, X)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("model.js", "return load;", "console.log(PLAN);\nreturn load;"),
        ("model.js", "};\n//", "}; export const mine = {};\n//"),
        ("model.d.ts", "shape: number[]", "shape: [number, number]"),
    ],
)
def test_an_edit_inside_a_file_is_seen(tmp_path, name, old, new):
    gl.save_webgl(tmp_path, gl.exp, X)
    (tmp_path / name).write_bytes(contents(tmp_path)[name].replace(old.encode(), new.encode()))
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match=f"{name} .* has been edited"):
        gl.save_webgl(tmp_path, gl.sin, X)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "changed",
    [lambda text: text.replace(b"\n", b"\r\n"), lambda text: text.rpartition(b"// Checksum")[0]],
    ids=["checked out on Windows", "from a release with no checksums"],
)
def test_an_unedited_model_is_replaced(tmp_path, changed):
    gl.save_webgl(tmp_path, gl.sin, X)
    saved = contents(tmp_path)
    for name in ("model.js", "model.d.ts"):
        (tmp_path / name).write_bytes(changed(saved[name]))
    gl.save_webgl(tmp_path, gl.sin, X)
    assert contents(tmp_path) == saved


FULL_DISK = """
import resource, sys
import numpy as np
import glbackend as gl

weights = gl.asarray(np.arange(1024, dtype=np.float32))
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
gl.save_webgl(sys.argv[1], lambda x: x * weights, 1.0)
"""


@linux_only
@pytest.mark.parametrize("room", [1000, 10_000], ids=["in the weights", "in the module"])
def test_a_disk_that_fills_up_leaves_the_old_model(tmp_path, room):
    weights = gl.asarray(np.arange(1024, dtype=np.float32))  # the same file as the new model's
    gl.save_webgl(tmp_path, lambda x: x + weights, 1.0)
    before = contents(tmp_path)
    assert "File too large" in run_python("-Bc", FULL_DISK, tmp_path, room).stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("function", "more_shapes", "message"),
    [
        (gl.exp, [X], r"a tuple of example inputs for each shape.*not ndarray"),
        (gl.exp, [(X, X)], r"agree on its inputs.*\(float32\) and another \(float32, float32\)"),
        (gl.abs, [(X.astype(np.int32),)], r"agree on its inputs.*another \(int32\)"),
        (lambda x: {f"y{len(x)}": x}, [(X[:2],)], r"outputs.*\(y8: float32\).*\(y2: float32\)"),
        (lambda x: {0: x}, [], "name must be a string, not 0"),
    ],
)
def test_what_is_refused_writes_nothing(tmp_path, function, more_shapes, message):
    with pytest.raises(TypeError, match=message):
        gl.save_webgl(tmp_path / "model", function, X, more_shapes=more_shapes)
    assert not os.listdir(tmp_path)


USER = """
import { load } from "./named/model.js";
import * as plain from "./plain/model.js";

export async function main(canvas: HTMLCanvasElement, video: HTMLVideoElement) {
  const model = await load({ onProgress: ({ loaded, total }) => loaded / total });
  const ids = new BigInt64Array(2), shapes: readonly (readonly number[])[] = model.inputs[0].shapes;
  const halves: Float16Array = (await model.runAsync(video, ids))["as halves"].data;
  await model.draw(canvas, new ImageData(2, 2), { data: ids, shape: shapes[0] });
  model.run({ var: ids, new: video });
  // @ts-expect-error: an input is missing
  model.run({ var: ids });
  model.reset();
  // @ts-expect-error: the wrong dtype
  model.run(video, new Int32Array(2));
  // @ts-expect-error: no such output
  model.run(video, ids).other;
  const other = await plain.load(canvas.getContext("webgl2")!);
  const [{ data, shape }] = other.run(new Float32Array(1));
  // @ts-expect-error: no picture to draw
  other.draw;
  return [halves, data satisfies Float32Array, shape satisfies number[]];
}
"""


def test_the_declarations_pass_strict_typescript_for_a_browser(tmp_path):
    if not TSC.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no tsc: run `npm ci`")

    def named(new, var):
        return {"picture": ~new, "as halves": gl.astype(var, gl.float16)}

    gl.save_webgl(tmp_path / "named", named, np.ones((2, 2, 3), np.uint8), np.ones(2, np.int64))
    gl.save_webgl(tmp_path / "plain", gl.exp, 1.0)
    (tmp_path / "user.ts").write_text(USER)
    command = [TSC, "--strict", "--noEmit", "--skipDefaultLibCheck", "user.ts"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (result.stdout, result.returncode) == ("", 0)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("s.t += 0.5", r"changes s\.t"),
        ("s.u = s.u[:1] + 1", "keeps its shape"),
        ("s.twin = s.twin + s.same", "shares its elements"),
        ("s.late = x if s.late is None else s.late + x", r"changes s\.late"),
        ("s.array[0] += 1", "NumPy array"),
        ("x = x + np.random.rand()", r"gl\.random"),
    ],
)
def test_state_that_a_page_cannot_keep_is_refused(tmp_path, statement, message):
    u, twin = (gl.Backend("cpu").asarray([1.0, 2.0]) for _ in range(2))
    s = SimpleNamespace(t=0.0, u=u, twin=twin, same=twin, late=None, array=np.zeros(1))
    scope = {"s": s, "np": np}
    exec(f"def step(x):\n    {statement}\n    return x + 1", scope)
    with pytest.raises(ValueError, match=message):
        gl.save_webgl(tmp_path, scope["step"], np.ones(2, "f4"))
    assert (s.t, s.late, s.array[0], s.u is u) == (0, None, 0, True)
