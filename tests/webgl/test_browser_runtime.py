"""runtime.js: its errors, its GL objects, and its manners in a caller's context."""

import numpy as np
import pytest

import glbackend as gl
from tests.support.chromium import PageError

X = (np.arange(36 * 36).reshape(36, 36) % 7 - 3).astype(np.float32)
BYTES = (np.arange(36 * 36) % 251).astype(np.uint8)


@pytest.fixture(scope="module")
def module():
    """It has constants, work at load, several render targets and two kinds of texture."""

    def function(x, small):
        return (x @ gl.asarray(X)) @ x, small + 1

    return gl.export_webgl(function, X, BYTES)


@pytest.fixture
def script(page, module):
    """Runs statements that have `load`, the inputs `x` and `small`, and a new context `gl`."""

    def run(statements):
        function = f"""async (text, x, small) => {{
            const {{ load }} = await importText(text), gl = newContext();
            const loser = gl.getExtension("WEBGL_lose_context");
            try {{ {statements} }} finally {{ loser.loseContext(); }}
        }}"""
        return page.call(function, module, X, BYTES)

    return run


def assert_right(outputs, x=X):
    assert [output["shape"] for output in outputs] == [[36, 36], [36 * 36]]
    assert outputs[0]["data"].tolist() == (x @ X @ x).ravel().tolist()
    assert outputs[1]["data"].tolist() == (BYTES + 1).tolist()


def test_the_module_exports_only_load(page, module):
    assert page.call("async (text) => Object.keys(await importText(text))", module) == ["load"]


def test_runs_and_models_are_independent(script):
    first, other, second = script("""
        const model = await load(), twin = await load();
        const results = [model.run(x, small), twin.run(x.map((v) => v + 1), small)];
        twin.dispose();
        results.push(model.run(x.map((v) => 2 * v), small));
        model.dispose();
        return results;
    """)
    assert_right(first)
    assert_right(other, X + 1)
    assert_right(second, 2 * X)


def test_inputs_may_be_subarrays_and_image_data(script):
    outputs = script("""
        const larger = new Float32Array(x.length + 9);
        larger.set(x, 5);
        return (await load(gl)).run(larger.subarray(5, -4), new Uint8ClampedArray(small));
    """)
    assert_right(outputs)


def test_runs_make_no_gl_objects_and_dispose_deletes_them_all(script):
    loaded, after_runs, alive = script("""
        const made = [];
        for (const name in gl) {
            if (!/^create|^fenceSync/.test(name)) continue;
            const create = gl[name].bind(gl), kind = name.replace(/create|fence/, "");
            gl[name] = (...options) => {
                const object = create(...options);
                made.push(() => gl[`is${kind}`](object));
                return object;
            };
        }
        const model = await load(gl), loaded = made.length;
        for (let run = 0; run < 5; run++) model.run(x, small);
        model.dispose();
        model.dispose();
        return [loaded, made.length, made.filter((alive) => alive()).length];
    """)
    assert loaded == after_runs > 0
    assert alive == 0


@pytest.mark.parametrize("is_loaded", [False, True])
def test_the_caller_may_have_deleted_what_it_has_bound(script, is_loaded):
    outputs, program, error = script(f"""
        let model = {"await load(gl)" if is_loaded else "null"};
        const program = gl.createProgram();
        for (const type of [gl.VERTEX_SHADER, gl.FRAGMENT_SHADER]) {{
            const shader = gl.createShader(type);
            gl.shaderSource(shader, "void main() {{}}");
            gl.compileShader(shader);
            gl.attachShader(program, shader);
        }}
        gl.linkProgram(program);
        gl.useProgram(program);
        gl.deleteProgram(program);
        for (const [kind, ...target] of [["Texture", gl.TEXTURE_2D], ["Sampler", 0],
            ["Buffer", gl.PIXEL_PACK_BUFFER], ["Framebuffer", gl.FRAMEBUFFER], ["VertexArray"]]) {{
            const object = gl["create" + kind]();
            gl["bind" + kind](...target, object);
            gl["delete" + kind](object);
        }}
        if (gl.getError() || !gl.getParameter(gl.CURRENT_PROGRAM)) throw Error("setup");
        model ??= await load(gl);
        const outputs = await model.runAsync(x, small);
        return [outputs, gl.getParameter(gl.CURRENT_PROGRAM), gl.getError()];
    """)
    assert_right(outputs)
    assert (program, error) == (None, 0)


def test_a_callers_state_neither_matters_nor_changes(script):
    outputs, changed, error = script("""
        const program = gl.createProgram();
        for (const type of [gl.VERTEX_SHADER, gl.FRAGMENT_SHADER]) {
            const shader = gl.createShader(type);
            gl.shaderSource(shader, "#version 300 es\\nout lowp vec4 v; void main() { v.x = 0.; }");
            gl.compileShader(shader);
            gl.attachShader(program, shader);
        }
        gl.transformFeedbackVaryings(program, ["v"], gl.SEPARATE_ATTRIBS);
        gl.linkProgram(program);
        gl.useProgram(program);
        gl.bindBufferBase(gl.TRANSFORM_FEEDBACK_BUFFER, 0, gl.createBuffer());
        gl.beginTransformFeedback(gl.POINTS);
        for (const name of ["BLEND", "CULL_FACE", "DEPTH_TEST", "STENCIL_TEST", "SCISSOR_TEST",
            "RASTERIZER_DISCARD", "SAMPLE_COVERAGE", "SAMPLE_ALPHA_TO_COVERAGE"]) {
            gl.enable(gl[name]);
        }
        gl.blendFunc(gl.ZERO, gl.ONE);
        gl.cullFace(gl.FRONT_AND_BACK);
        gl.depthFunc(gl.NEVER);
        gl.stencilFunc(gl.NEVER, 0, 0);
        gl.sampleCoverage(0, false);
        gl.scissor(0, 0, 1, 1);
        gl.viewport(1, 2, 3, 4);
        gl.colorMask(false, true, false, false);
        for (const way of ["PACK", "UNPACK"]) {
            for (const name of ["ALIGNMENT", "ROW_LENGTH", "SKIP_PIXELS", "SKIP_ROWS"]) {
                gl.pixelStorei(gl[`${way}_${name}`], 8);
            }
            gl.bindBuffer(gl[`PIXEL_${way}_BUFFER`], gl.createBuffer());
        }
        gl.pixelStorei(gl.UNPACK_FLIP_Y_WEBGL, true);
        gl.pixelStorei(gl.UNPACK_PREMULTIPLY_ALPHA_WEBGL, true);
        gl.bindFramebuffer(gl.DRAW_FRAMEBUFFER, gl.createFramebuffer());
        gl.bindFramebuffer(gl.READ_FRAMEBUFFER, gl.createFramebuffer());
        gl.bindVertexArray(gl.createVertexArray());
        gl.enableVertexAttribArray(0);
        const units = [...Array(16).keys()].map((unit) => gl.TEXTURE0 + unit);
        for (const unit of units) {
            gl.activeTexture(unit);
            gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
            gl.bindSampler(unit - gl.TEXTURE0, gl.createSampler());
        }
        if (gl.getError() || !gl.getParameter(gl.TRANSFORM_FEEDBACK_ACTIVE)) throw Error("setup");

        // Every constant that names a parameter, whether or not the runtime knows of it.
        const names = Object.keys(WebGL2RenderingContext).filter((name) => {
            gl.getParameter(gl[name]);
            return !gl.getError();
        });
        function snapshot() {
            const state = names.map((name) => [name, gl.getParameter(gl[name])]);
            for (const unit of units) {
                gl.activeTexture(unit);
                state.push([unit, gl.getParameter(gl.TEXTURE_BINDING_2D)]);
                state.push([unit, gl.getParameter(gl.SAMPLER_BINDING)]);
            }
            return state.map(([name, value]) => [name, value?.join?.() ?? value]);
        }
        gl.getExtension("EXT_color_buffer_float");
        const before = snapshot();
        gl.enable(0);  // an error that the caller has not collected
        const model = await load(gl), outputs = model.run(x, small);
        model.dispose();
        const error = gl.getError();
        return [outputs, snapshot().filter(([, value], at) => value !== before[at][1]), error];
    """)
    assert_right(outputs)
    assert (changed, error) == ([], 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("x", r"TypeError: run takes 2 input\(s\), not 1"),
        (
            "x.subarray(1), small",
            r"RangeError: input 0 needs 1296 elements \(\[36,36\]\), not 1295",
        ),
        ("new Float64Array(x), small", "TypeError: input 0 .* Float32Array, not Float64Array"),
        ("x, [...small]", "TypeError: input 1 .* Uint8Array, not Array"),
        ("x, null", "TypeError: input 1 .* Uint8Array, not Null"),
    ],
)
def test_wrong_inputs(script, arguments, message):
    with pytest.raises(PageError, match=message):
        script(f"(await load(gl)).run({arguments});")


LOSE_AND_RESTORE = """
    const model = await load(gl);
    const event = (name) => new Promise((done) => gl.canvas.addEventListener(name, done));
    gl.canvas.addEventListener("webglcontextlost", (lost) => lost.preventDefault());
    loser.loseContext();
    await event("webglcontextlost");
    await new Promise((done) => setTimeout(done));
    loser.restoreContext();
    await event("webglcontextrestored");
"""


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ("await load(null);", "needs a WebGL 2 context"),
        ("await load(new OffscreenCanvas(1, 1).getContext('webgl'));", "needs a WebGL 2 context"),
        ("gl.getExtension = () => null; await load(gl);", "lacks EXT_color_buffer_float"),
        ("gl.getParameter = () => 16; await load(gl);", "32 texels a side.*the limit is 16"),
        ("const m = await load(gl); m.dispose(); m.run(x, small);", "after dispose"),
        ("loser.loseContext(); await load(gl);", "context was lost"),
        ("gl.linkProgram = () => loser.loseContext(); await load(gl);", "context was lost"),
        ("const m = await load(gl); loser.loseContext(); m.run(x, small);", "context was lost"),
        (
            "gl.readPixels = () => loser.loseContext(); (await load(gl)).run(x, small);",
            "context was lost",
        ),
        (LOSE_AND_RESTORE + "model.run(x, small);", "context was lost"),
        ("gl.drawArrays = () => gl.enable(0); (await load(gl)).run(x, small);", "error 0x500"),
    ],
)
def test_what_the_browser_cannot_do_is_an_error(script, statements, message):
    with pytest.raises(PageError, match=message):
        script(statements)


def test_a_restored_context_loads_again(script):
    assert_right(script(LOSE_AND_RESTORE + "return (await load(gl)).run(x, small);"))
