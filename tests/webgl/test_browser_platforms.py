"""What phones and Safari do, acted out in Chromium."""

import json
import re

import numpy as np
import pytest

import glbackend as gl
from tests.support.broken_drivers import BROKEN
from tests.support.chromium import PageError
from tests.support.product_backends import prefer_large_tiles

X = (np.arange(64 * 64).reshape(64, 64) % 7 - 3).astype(np.float32)

# A framebuffer with more than `most` targets is incomplete, and a draw to it fails.
FEW_TARGETS = """async (text, x, most) => {
    const gl = newContext(), draw = gl.drawArrays.bind(gl);
    const attached = (at) => gl.getFramebufferAttachmentParameter(
        gl.DRAW_FRAMEBUFFER, gl.COLOR_ATTACHMENT0 + at, gl.FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE);
    const fits = () => [0, 1, 2, 3].filter(attached).length <= most;
    gl.checkFramebufferStatus = () => fits() ? gl.FRAMEBUFFER_COMPLETE : gl.FRAMEBUFFER_UNSUPPORTED;
    gl.drawArrays = (...given) => fits() ? draw(...given) : gl.enable(0);
    try { return (await (await importText(text)).load(gl)).run(x)[0].data; }
    finally { gl.getExtension("WEBGL_lose_context").loseContext(); }
}"""

# Logs the texels of each draw, each flush and each wait of two runs. Each draw takes `speed`
# texels a millisecond, on a clock that only draws advance.
LOGGED_RUNS = """async (text, x, speed) => {
    const gl = newContext(), model = await (await importText(text)).load(gl), runs = [];
    let clock = 0;
    const log = (name, entry) => {
        const real = gl[name].bind(gl);
        gl[name] = (...given) => { runs.at(-1).push(entry()); real(...given); };
    };
    log("flush", () => "flush");
    log("readPixels", () => "wait");
    log("drawArrays", () => {
        const [, , width, rows] = gl.getParameter(gl.VIEWPORT);
        clock += width * rows / speed;
        return width * rows;
    });
    performance.now = () => clock;
    try {
        return [runs, [0, 1].map(() => runs.push([]) && model.run(x)[0].data)];
    } finally {
        delete performance.now;
        gl.getExtension("WEBGL_lose_context").loseContext();
    }
}"""


def plan_of(module):
    return json.loads(module.split("\nconst PLAN = ")[1].removesuffix(";\n"))


@pytest.fixture(scope="module")
def product():
    with pytest.MonkeyPatch.context() as monkeypatch:
        prefer_large_tiles(monkeypatch)
        module = gl.export_webgl(lambda x: x @ x, X)
    assert max(map(len, plan_of(module)["framebuffers"])) == 4
    return module


@pytest.mark.parametrize("most", [1, 2, 3])
def test_a_gpu_that_holds_few_float_targets(page, product, most):
    assert page.call(FEW_TARGETS, product, X, most).tolist() == (X @ X).ravel().tolist()


def test_a_gpu_that_cannot_draw_to_floats_is_refused_at_load(page, product):
    with pytest.raises(PageError, match="cannot draw to a texture: status 0x8cdd"):
        page.call(FEW_TARGETS, product, X, 0)


# Rewrites each shader on its way to the compiler.
REWRITTEN = """async (text, x, ...replacements) => {
    const gl = newContext(), source = gl.shaderSource.bind(gl);
    const rewrite = (code, [pattern, by]) => code.replace(new RegExp(pattern, "g"), by);
    gl.shaderSource = (shader, code) => source(shader, replacements.reduce(rewrite, code));
    try { return (await (await importText(text)).load(gl)).run(x)[0].data; }
    finally { gl.getExtension("WEBGL_lose_context").loseContext(); }
}"""


@pytest.mark.parametrize(("pattern", "by", "words"), BROKEN[::3])
def test_load_runs_the_self_check(page, product, pattern, by, words):
    with pytest.raises(PageError, match=f"failed the self-check: .*{re.escape(words)}"):
        page.call(REWRITTEN, product, X, [pattern, by])


def test_safari_where_mix_is_arithmetic(page):
    x = np.float32([0, 1, 4, np.inf])
    module = gl.export_webgl(lambda x: gl.sqrt(x) + gl.maximum(gl.log(x), 2), x)
    arithmetic = ["#version 300 es", "$&\n#define mix(a, b, c) ((a) + ((b) - (a)) * T(c))"]
    assert page.call(REWRITTEN, module, x, arithmetic).tolist() == [2, 3, 4, np.inf]


def test_every_shader_calls_isnan_so_that_angle_turns_fast_math_off(product):
    for text in plan_of(product)["fragmentShaders"]:
        assert "isnan(" in text.partition("void main()")[2]


def test_a_long_pass_is_drawn_in_bands(page, product):
    row_by_row = re.sub(r'"work":\d+', f'"work":{2**40}', product)
    assert page.run(row_by_row, X)[0].tolist() == (X @ X).tolist()


def longest(log, ends):
    """The most texels that are drawn with none of `ends` between them."""
    most = total = 0
    for entry in log:
        total = 0 if entry in ends else total + (entry if isinstance(entry, int) else 0)
        most = max(most, total)
    return most


def chain_of_heavy_passes(dtype, texel_work):
    """24 running totals, each said to take `texel_work` instructions a texel."""

    def chain(x):
        for _ in range(24):
            x = gl.cumulative_sum(x, axis=0, dtype=dtype)
        return x

    first_row = np.zeros((2, 512), dtype)
    first_row[0] = 1
    module = re.sub(r'"work":\d+', f'"work":{texel_work}', gl.export_webgl(chain, first_row))
    return module, first_row.ravel()


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.uint32])
@pytest.mark.parametrize("texel_work", [2**21, 2**24])  # a pass is half a batch, or four
def test_an_old_phone_is_never_given_long_work_however_many_passes_share_it(
    page, dtype, texel_work
):
    module, x = chain_of_heavy_passes(dtype, texel_work)
    texels_a_millisecond = 2**33 / 1000 / texel_work
    logs, results = page.call(LOGGED_RUNS, module, x, texels_a_millisecond)
    for log, result in zip(logs, results, strict=True):
        assert result.tolist() == [1] * 512 + [24] * 512
        assert longest(log, ("flush", "wait")) / texels_a_millisecond <= 125
        assert longest(log, ("wait",)) / texels_a_millisecond <= 1125


def test_a_fast_gpu_soon_waits_only_for_its_result(page):
    module, x = chain_of_heavy_passes(np.float32, 2**24)
    (_, second), _ = page.call(LOGGED_RUNS, module, x, 2**43 / 1000 / 2**24)
    assert second.count("wait") == 1
    assert second.count("flush") <= 2
